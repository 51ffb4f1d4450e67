"""One process that owns a GPU, and solves flow for any number of decoding processes.

A CUDA context in every worker would cost gigabytes each, and threads beside the driver would take
the interpreter lock from it at every launch. Arrays travel as files, which stay in the page cache.
"""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from multiprocessing.managers import BaseManager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.errors import StopStage


class _Solver:
    def __init__(self, device: str) -> None:
        self.device = device
        # Load torch and the kernels while the workers decode their first frames.
        self.warm_up = ThreadPoolExecutor(1).submit(self._levels, np.zeros((2, 16, 16), np.uint8))

    def _levels(self, gray: NDArray[np.uint8]) -> NDArray[np.uint8]:
        from mlbcli.video.flow.tvl1 import tvl1_levels

        return tvl1_levels(gray, self.device, threads=1)

    def solve(self, gray: Path, levels: Path) -> None:
        self.warm_up.result()
        np.save(levels, self._levels(np.load(gray, mmap_mode="c")))


class _Manager(BaseManager):
    Solver: Callable[[str], Any]


_Manager.register("Solver", _Solver)


@dataclass(frozen=True)
class FlowClient:
    """Stands in for `tvl1_levels`, and can be sent to a worker."""

    proxy: Any
    device: str
    scratch: Path

    def __call__(self, gray: NDArray[np.uint8]) -> NDArray[np.uint8]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            request, reply = Path(folder, "gray.npy"), Path(folder, "levels.npy")
            np.save(request, gray)
            try:
                self.proxy.solve(request, reply)
            except (EOFError, ConnectionError, RuntimeError) as error:
                raise StopStage(f"Flow failed on {self.device}: {error!r}") from error
            levels: NDArray[np.uint8] = np.load(reply, mmap_mode="r")
            return levels


@contextmanager
def flow_service(device: str, scratch: Path, on_start: Callable[[], None]) -> Iterator[FlowClient]:
    manager = _Manager(ctx=get_context("spawn"))
    manager.start(on_start)
    with manager:
        yield FlowClient(manager.Solver(device), device, scratch)
