"""Memory and kernel calls for TV-L1 on the CPU: one pair at a time, so that it stays in cache."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mlbcli.video.flow import cpu_kernels as kernels
from mlbcli.video.flow import median_network as network
from mlbcli.video.flow.cpu_kernels import Floats
from mlbcli.video.flow.driver import Integers, Size
from mlbcli.video.flow.simd import LANES


def _aligned_zeros(*shape: int) -> Floats:
    """A vector that straddles two cache lines costs two loads."""
    memory = np.zeros(math.prod(shape) + LANES, np.float32)
    start = -(memory.ctypes.data // memory.itemsize) % LANES
    return memory[start : start + math.prod(shape)].reshape(shape)


class CpuLevel:
    def __init__(self, height: int, width: int) -> None:
        pitch = math.ceil(width / LANES) * LANES
        border = 2 * kernels.BORDER
        self.width = width
        self.state = _aligned_zeros(1 + height + kernels.SPARE_ROWS, pitch // LANES, kernels.BLOCK)
        self.planes = _aligned_zeros(2, height, pitch)
        self.first = _aligned_zeros(height, pitch)
        self.texture = _aligned_zeros(height + border, width + border, kernels.TEXEL)
        self.padded = _aligned_zeros(height + network.INPUT_ROWS, pitch + LANES)
        self.columns = np.arange(pitch, dtype=np.float32)
        self.inside = (self.columns < width).astype(np.float32)
        self.has_right = (self.columns < width - 1).astype(np.float32)

    def start(self, frames: Floats, flow: list[Floats] | None) -> None:
        self.first[:, : self.width] = frames[0]
        kernels.fill_texture(frames[1], self.texture)
        self.planes[0, :, : self.width], self.planes[1, :, : self.width] = flow or (0, 0)
        kernels.restart(self.state, self.planes)

    def warp(self) -> None:
        kernels.warp(self.state, self.first, self.texture, self.columns, self.inside)

    def median(self, pairs: Integers) -> None:
        kernels.median(self.state, self.padded, self.inside, self.width)

    def iterate(self, pairs: Integers, counts: Integers) -> NDArray[np.float64]:
        return np.array([kernels.iterate(self.state, self.has_right, counts[0])])

    def flow(self) -> tuple[Floats, Floats]:
        kernels.read_flow(self.state, self.planes)
        return self.planes[:1, :, : self.width], self.planes[1:, :, : self.width]


class CpuKernels:
    """Keeps its buffers from pair to pair, so each thread needs its own."""

    def __init__(self) -> None:
        self.levels: dict[Size, CpuLevel] = {}

    def batch_pairs(self, height: int, width: int) -> int:
        return 1

    def upload(self, gray: NDArray[np.uint8]) -> Floats:
        if gray.shape[1:] != max(self.levels, default=None):
            self.levels.clear()
        return np.ascontiguousarray(gray, np.float32)

    def resize(self, planes: Floats, size: Size, scale: float | None = None) -> Floats:
        resized = np.empty((len(planes), *size), np.float32)
        for plane, target in zip(planes, resized, strict=True):
            cv2.resize(plane, None if scale else size[::-1], target, scale or 0, scale or 0)
        return resized

    def level(self, frames: Floats, flow: list[Floats] | None) -> CpuLevel:
        size = frames.shape[1], frames.shape[2]
        if size not in self.levels:
            self.levels[size] = CpuLevel(*size)
        self.levels[size].start(frames, flow)
        return self.levels[size]

    def download(self, flow: Sequence[Floats], out: NDArray[Any]) -> None:
        out[..., 0], out[..., 1] = flow
