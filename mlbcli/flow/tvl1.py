"""TV-L1 on a sequence of frames: checks, batches and threads."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.devices import check_flow_device, resolve_device
from mlbcli.errors import MlbError
from mlbcli.flow.driver import Kernels, Planes, solve
from mlbcli.flow_levels import to_levels

# The CPU kernels number pixels in float32, which is exact up to 2**24.
MAX_SIDE = 4000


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
    idle = _cpu_kernels(threads) if device == "cpu" else _gpu_kernels(device)
    idle.put(kernels := idle.get())
    batch = math.ceil(pairs / math.ceil(pairs / kernels.batch_pairs(height, width)))

    def solve_batch(first: int) -> None:
        kernels = idle.get()
        try:
            with kernels.activate():
                solved = solve(kernels, gray[first : first + batch + 1])
                kernels.download([convert(part) for part in solved], flow[first : first + batch])
        finally:
            idle.put(kernels)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(solve_batch, range(0, pairs, batch)))
    return flow


def _cpu_kernels(threads: int) -> SimpleQueue[Kernels]:
    from mlbcli.flow.cpu import CpuKernels

    idle: SimpleQueue[Kernels] = SimpleQueue()
    for _ in range(threads):
        idle.put(CpuKernels())
    return idle


@cache
def _gpu_kernels(device: str) -> SimpleQueue[Kernels]:
    """Callers take turns on a GPU, which bounds its memory."""
    from mlbcli.flow.gpu import GpuKernels

    idle: SimpleQueue[Kernels] = SimpleQueue()
    idle.put(GpuKernels(device))
    return idle
