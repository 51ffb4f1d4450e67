"""A Dask cluster as the runner's executor. Its workers must see the workspace at the same path."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mlbcli import __version__
from mlbcli.core.errors import MlbError, StopStage

if TYPE_CHECKING:
    from distributed import Client

CONNECT_TIMEOUT_S = 15
# A batch system may take this long to start the first worker.
FIRST_WORKER_TIMEOUT_S = 3600


def _worker_problem(marker: Path, version: str) -> str | None:
    if not os.access(marker, os.W_OK):
        return f"cannot write to {marker.parent}. Share the workspace with it, at the same path"
    return None if version == __version__ else f"has mlb {__version__}, not {version}"


@contextmanager
def cluster(address: str, scratch: Path) -> Iterator[tuple[Executor, int]]:
    """Gives the executor, and how many units its present workers can run at once."""
    if not find_spec("distributed"):
        raise MlbError(
            "--cluster needs Dask. In mlb's source folder, run: pip install '.[cluster]'"
        )
    from distributed import KilledWorker

    with _connect(address) as client:
        client.wait_for_workers(1, FIRST_WORKER_TIMEOUT_S)
        for worker, problem in client.run(
            _worker_problem, scratch, __version__, on_error="return"
        ).items():
            if problem:
                reason = problem if isinstance(problem, str) else f"cannot run mlb ({problem!r})"
                raise MlbError(f"The Dask worker {worker} {reason}.")
        try:
            # Dask gives a dead worker's units to another. That is safe, as every write is atomic.
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except KilledWorker as error:
            raise StopStage(
                "One unit of work killed several Dask workers. Give them more memory."
            ) from error


def _connect(address: str) -> "Client":
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MlbError(
            f"No Dask scheduler answers at {address}. Give its tcp://HOST:PORT."
        ) from error
