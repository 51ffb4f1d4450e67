"""The TV-L1 algorithm: pyramid, warps and stop rule. A device supplies only the kernels."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numba
import numpy as np
from numpy.typing import NDArray

from mlbcli.video.flow import parameters as p

Size = tuple[int, int]
Planes = Any  # count x height x width float32, in the device's own array type
Integers = NDArray[np.int32]

# Iterations before each round's first stop test. Across a camera cut the flow never settles, so
# late rounds are tested only at their end.
FIRST_COUNTS = (6, 2, 2, *[p.ITERATIONS] * (p.ROUNDS - 3))


class Level(Protocol):
    """The flow and duals of a batch of frame pairs, at one size."""

    def warp(self) -> None:
        """Linearise the brightness residual at the present flow."""

    def median(self, pairs: Integers) -> None:
        """Filter both flow components of these pairs."""

    def iterate(self, pairs: Integers, counts: Integers) -> NDArray[np.float64]:
        """Run each pair for its count; give the summed squared change of its last iteration."""

    def flow(self) -> tuple[Planes, Planes]: ...


class Kernels(Protocol):
    def batch_pairs(self, height: int, width: int) -> int: ...

    def upload(self, gray: NDArray[np.uint8]) -> Planes: ...

    def resize(self, planes: Planes, size: Size, scale: float | None = None) -> Planes:
        """Bilinear. With `scale`, sample at that exact ratio and not at the sizes' ratio."""

    def level(self, frames: Planes, flow: list[Planes] | None) -> Level:
        """Start on the pairs of neighbouring frames, from this flow or from zero."""

    def download(self, flow: Sequence[Planes], out: NDArray[Any]) -> None: ...


def solve(kernels: Kernels, gray: NDArray[np.uint8]) -> tuple[Planes, Planes]:
    """The x and y flow from each frame to the next."""
    flow = None
    for frames in reversed(_pyramid(kernels, kernels.upload(gray))):
        count, height, width = frames.shape
        start = flow and [kernels.resize(part, (height, width)) / p.LEVEL_SCALE for part in flow]
        level = kernels.level(frames, start)
        for _ in range(p.WARPS):
            level.warp()
            _converge(level, np.arange(count - 1, dtype=np.int32), p.EPSILON**2 * height * width)
        flow = level.flow()
    return level.flow()


def _pyramid(kernels: Kernels, frames: Planes) -> list[Planes]:
    levels = [frames]
    while len(levels) < p.LEVELS:
        height, width = (round(side * p.LEVEL_SCALE) for side in levels[-1].shape[1:])
        if min(height, width) < p.MIN_LEVEL_SIDE:
            break
        levels.append(kernels.resize(levels[-1], (height, width), p.LEVEL_SCALE))
    return levels


def _converge(level: Level, pairs: Integers, tolerance: float) -> None:
    """Each pair stops by its own change, so its flow does not depend on its batch."""
    converged = np.zeros(len(pairs), np.bool_)
    for count in FIRST_COUNTS:
        level.median(pairs)
        done = np.zeros(len(converged), np.int32)
        active, counts = pairs, np.full(len(pairs), count, np.int32)
        while len(active):
            change = level.iterate(active, counts)
            active, counts = _plan(active, counts, change, tolerance, done, converged)
        pairs = pairs[~converged[pairs]]
        if not len(pairs):
            return


@numba.njit(cache=True)
def _plan(
    pairs: Integers,
    counts: Integers,
    change: NDArray[np.float64],
    tolerance: float,
    done: Integers,
    converged: NDArray[np.bool_],
) -> tuple[Integers, Integers]:
    """Record the change; give the pairs that go on, and how many iterations each can run untested.

    Kernels gain from several iterations in one pass over memory, but running past the stop
    doubles the difference from OpenCV. The change after n iterations seldom falls faster than
    n^(-5/3), which bounds how soon the stop can come.
    """
    next_counts = np.zeros_like(counts)
    for job, pair in enumerate(pairs):
        done[pair] += counts[job]
        converged[pair] = change[job] <= tolerance
        if not converged[pair]:
            safe = math.ceil(done[pair] * ((change[job] / tolerance) ** 0.6 - 1))
            whole_passes = safe - safe % p.LONGEST_PASS
            next_counts[job] = min(whole_passes or safe, p.ITERATIONS - done[pair])
    return pairs[next_counts > 0], next_counts[next_counts > 0]
