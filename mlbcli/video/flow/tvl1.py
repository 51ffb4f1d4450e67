"""TV-L1 on a sequence of frames: checks, batches and threads."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.devices import check_flow_device, resolve_device
from mlbcli.core.errors import MlbError
from mlbcli.video.flow.driver import Kernels, Planes, solve
from mlbcli.video.flow.levels import to_levels

if TYPE_CHECKING:
    from mlbcli.video.flow.gpu import GpuKernels

# The CPU kernels number pixels in float32, which is exact up to 2**24.
MAX_SIDE = 4000

_idle_cpu_kernels: list[Kernels] = []
_gpu_turns: dict[str, Lock] = {}


def tvl1(gray: NDArray[np.uint8], device: str = "cpu", threads: int = 1) -> NDArray[np.float32]:
    """The flow from each frame to the next, in pixels and unclipped.

    `gray` is uint8, frames x height x width. The result is (frames - 1) x height x width x 2, with
    x before y. A pair's flow depends on that pair alone, whatever the threads and other frames.
    """
    return _solve_all(gray, device, threads, np.float32, lambda flow: flow)


def tvl1_levels(gray: NDArray[np.uint8], device: str, threads: int) -> NDArray[np.uint8]:
    """The same flow in its stored 8-bit form, converted before it leaves the device."""
    return _solve_all(gray, device, threads, np.uint8, to_levels)


def _solve_all(
    gray: NDArray[np.uint8],
    device: str,
    threads: int,
    dtype: type,
    convert: Callable[[Planes], Planes],
) -> NDArray[Any]:
    gray = np.asarray(gray)
    if gray.dtype != np.uint8 or gray.ndim != 3 or not gray.size:
        raise MlbError(
            f"tvl1 takes uint8 frames x height x width, not {gray.dtype} of shape {gray.shape}."
        )
    pairs, height, width = len(gray) - 1, *gray.shape[1:]
    if max(height, width) > MAX_SIDE:
        raise MlbError(f"Frames of {width}x{height} are over {MAX_SIDE} a side. Shrink them first.")
    if threads < 1:
        raise MlbError(f"threads must be at least 1, not {threads}.")
    device = resolve_device(device)
    check_flow_device(device)

    flow: NDArray[Any] = np.empty((pairs, height, width, 2), dtype)
    if not pairs:
        return flow
    with _borrowed(device) as kernels:
        batch = math.ceil(pairs / math.ceil(pairs / kernels.batch_pairs(height, width)))

    def solve_batch(first: int) -> None:
        with _borrowed(device) as kernels:
            solved = solve(kernels, gray[first : first + batch + 1])
            kernels.download([convert(part) for part in solved], flow[first : first + batch])

    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(solve_batch, range(0, pairs, batch)))
    return flow


@contextmanager
def _borrowed(device: str) -> Iterator[Kernels]:
    """Kernels are kept between calls: fresh memory would add a third to a lone pair's time."""
    if device == "cpu":
        from mlbcli.video.flow.cpu import CpuKernels

        try:
            kernels = _idle_cpu_kernels.pop()
        except IndexError:
            kernels = CpuKernels()
        yield kernels
        _idle_cpu_kernels.append(kernels)
    else:
        # Callers take turns on a GPU, which bounds its memory.
        with _gpu_turns.setdefault(device, Lock()), _gpu_kernels(device).activate():
            yield _gpu_kernels(device)


@cache
def _gpu_kernels(device: str) -> "GpuKernels":
    from mlbcli.video.flow.gpu import GpuKernels

    return GpuKernels(device)
