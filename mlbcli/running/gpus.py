"""One process for each GPU, behind one executor.

Threads that feed several GPUs from one process would queue for its interpreter lock.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from multiprocessing.managers import BaseManager
from queue import SimpleQueue
from typing import Any


class _Host:
    """The manager serves each calling thread from a thread of its own."""

    def run(self, work: Callable[[], Any]) -> Any:
        return work()


class _Manager(BaseManager):
    Host: Callable[[], Any]


_Manager.register("Host", _Host)


def _take_gpu(index: int, cores_each: int, on_start: Callable[[], None]) -> None:
    on_start()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    own = visible.split(",")[index].strip() if visible else str(index)
    os.environ["CUDA_VISIBLE_DEVICES"] = own
    os.environ["OMP_NUM_THREADS"] = str(cores_each)


class GpuProcesses(Executor):
    """Each process sees its own GPU alone, and runs that many units of work at once."""

    def __init__(
        self, threads: Sequence[int], cores_each: int, on_start: Callable[[], None]
    ) -> None:
        self.free: SimpleQueue[Any] = SimpleQueue()
        self.callers = ThreadPoolExecutor(sum(threads))
        self.managers = [_Manager(ctx=get_context("spawn")) for _ in threads]
        for index, manager in enumerate(self.managers):
            manager.start(_take_gpu, (index, cores_each, on_start))
        hosts = [manager.Host() for manager in self.managers]
        for turn in range(max(threads)):
            for host, count in zip(hosts, threads, strict=True):
                if turn < count:
                    self.free.put(host)

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        return self.callers.submit(self._run, partial(work, *arguments, **options))

    def _run(self, work: Callable[[], Any]) -> Any:
        host = self.free.get()
        try:
            return host.run(work)
        except (EOFError, ConnectionError) as error:
            raise BrokenExecutor from error
        finally:
            self.free.put(host)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for manager in self.managers:
            manager.shutdown()
        self.callers.shutdown(wait, cancel_futures=cancel_futures)
