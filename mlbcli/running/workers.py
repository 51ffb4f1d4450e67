"""Executors whose workers never outlive the command."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from mlbcli.core.devices import gpu_memory
from mlbcli.core.options import Job
from mlbcli.running.cluster import cluster
from mlbcli.running.gpus import GpuProcesses

# Each thread holds a batch's activations on the GPU.
GPU_BYTES_PER_THREAD = 6_000_000_000


class _OwnPool(threading.local):
    def __init__(self) -> None:
        # Set when the runner gives up. Threads cannot be killed, so long units of work look at it.
        self.cancelled: threading.Event | None = None


_own_pool = _OwnPool()


class Pool(NamedTuple):
    executor: Executor
    size: int


class Cancelled(Exception):
    pass


def checkpoint(wait_s: float = 0) -> None:
    """Leave the present unit of work if the stage has been stopped."""
    if (_own_pool.cancelled or threading.Event()).wait(wait_s):
        raise Cancelled


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even by SIGKILL."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


class _ProcessPool(ProcessPoolExecutor):
    def submit(self, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        """Workers start here, and inherit a blocked Ctrl-C until they are ready to ignore it."""
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return super().submit(work, *arguments, **options)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def threads(count: int) -> Iterator[Pool]:
    """A pool that another pool's thread starts is cancelled along with that one."""
    cancelled = _own_pool.cancelled or threading.Event()
    pool = ThreadPoolExecutor(count, "", setattr, (_own_pool, "cancelled", cancelled))
    try:
        yield Pool(pool, count)
    except BaseException:
        cancelled.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def torch_threads(count: int, cores_each: int) -> Iterator[Pool]:
    """Threads that share one network. PyTorch lets go of the interpreter lock while it computes."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(cores_each)
    try:
        with threads(count) as pool:
            yield pool
    finally:
        torch.set_num_threads(before)


@contextmanager
def processes(count: int) -> Iterator[Pool]:
    """For work that holds the interpreter lock. One worker needs no process of its own."""
    if count == 1:
        with threads(1) as only:
            yield only
        return
    others = set(multiprocessing.active_children())
    pool = _ProcessPool(count, multiprocessing.get_context("spawn"), follow_parent)
    try:
        yield Pool(pool, count)
    finally:
        # All results are in, or no longer wanted.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(cancel_futures=True)


@contextmanager
def gpu_processes(counts: list[int], cores_each: int) -> Iterator[Pool]:
    with GpuProcesses(counts, cores_each, follow_parent) as executor:
        yield Pool(executor, sum(counts))


@contextmanager
def pool_for(
    job: Job, scratch: Path, local: Callable[[], AbstractContextManager[Pool]]
) -> Iterator[Pool]:
    """The job's cluster if it names one, and otherwise the stage's own choice of local workers."""
    if job.cluster:
        with cluster(job.cluster, scratch) as (executor, size):
            yield Pool(executor, job.workers or size)
    else:
        with local() as pool:
            yield pool


def process_pool(job: Job, units: int, scratch: Path) -> AbstractContextManager[Pool]:
    return pool_for(job, scratch, lambda: processes(max(1, min(job.cores, units))))


def worker_device(devices: list[str]) -> str:
    """The name under which each worker of a `network_pool` knows its device."""
    return devices[0] if len(devices) == 1 else "auto"


def own_device(job: Job, devices: list[str]) -> str:
    """Where this process may try a network out. It uses no GPU that another process works on."""
    return devices[0] if len(devices) == 1 and not job.cluster else "cpu"


def network_pool(
    job: Job, devices: list[str], units: int, scratch: Path
) -> AbstractContextManager[Pool]:
    """Threads that share a network: in this process, or in one process for each of several GPUs."""

    def local() -> AbstractContextManager[Pool]:
        cores = job.cores
        share = min(cores, units) // len(devices)
        room = [share if d == "cpu" else gpu_memory(d) // GPU_BYTES_PER_THREAD for d in devices]
        counts = [max(1, min(share, most)) for most in room]
        cores_each = max(1, cores // sum(counts))
        if len(devices) == 1:
            return torch_threads(counts[0], cores_each)
        return gpu_processes(counts, cores_each)

    return pool_for(job, scratch, local)
