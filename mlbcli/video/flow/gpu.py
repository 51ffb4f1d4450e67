"""Memory and kernel launches for TV-L1 on a GPU, on many frame pairs at once."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mlbcli.core.devices import gpu_memory
from mlbcli.video.flow import gpu_kernels as kernels
from mlbcli.video.flow import median_network as network
from mlbcli.video.flow import parameters as p
from mlbcli.video.flow.driver import Integers, Size

JOB_FIELDS = kernels.JOB_FIELDS.value
CHANGE_UNITS: float = kernels.CHANGE_UNITS.value
WARP = 32
BLOCK = 128
# An iteration tile is one warp wide, so that neighbours are exchanged in registers.
TILE_LANES = WARP
MIN_ROWS, MAX_ROWS = 4, 128
# A launch needs about this many tiles to keep the whole card busy.
BUSY_TILES = 2000
# The measured peak of memory for one pixel of one pair, over the pyramid and a level's planes.
BYTES_PER_PIXEL = 130
MAX_BATCH_PAIRS = 1280
STAGING_BYTES = 120_000_000


def _cdiv(total: int, part: int) -> int:
    return -(-total // part)


@numba.njit(cache=True)
def _split_into_passes(
    pairs: Integers, counts: Integers, flow_slots: Integers, dual_slots: Integers
) -> tuple[NDArray[np.int64], Integers, list[int]]:
    """The jobs in launch order, each pair's last job, and the number of jobs in each launch."""
    passes = (counts + p.LONGEST_PASS - 1) // p.LONGEST_PASS
    jobs = np.zeros((passes.sum(), JOB_FIELDS), np.int64)
    last_jobs = np.empty_like(pairs)
    job = 0
    for launch in range(passes.max()):
        for index, pair in enumerate(pairs):
            if launch < passes[index]:
                jobs[job, 0], jobs[job, 1] = flow_slots[pair], dual_slots[pair]
                jobs[job, 2] = (counts[index] + launch) // passes[index]
                flow_slots[pair] ^= 1
                dual_slots[pair] ^= 1
                last_jobs[index] = job
                job += 1
    return jobs, last_jobs, [int((passes > launch).sum()) for launch in range(passes.max())]


class Launcher:
    """Calls a kernel's compiled form directly: Triton's own look-up outlasts a small launch.

    That is safe because no kernel is specialised on its sizes, and every array is aligned.
    """

    def __init__(self, kernel: Any, lanes: int) -> None:
        self.kernel, self.lanes = kernel, lanes
        # From version 3.10, Triton fuses multiplies and adds only when it is asked to.
        self.options = {"num_warps": min(lanes, BLOCK) // WARP, "enable_fp_fusion": True}
        self.compiled: Any = None

    def __call__(self, grid: tuple[int, int, int], *arguments: object) -> None:
        if self.compiled is None:
            self.compiled = self.kernel[grid](*arguments, self.lanes, **self.options)
        else:
            self.compiled[grid](*arguments, self.lanes)


class GpuLevel:
    def __init__(self, launch: "GpuKernels", frames: Tensor, flow: list[Tensor] | None) -> None:
        count, height, width = len(frames) - 1, *frames.shape[1:]
        self.launch = launch
        self.size = height, width
        self.pairs = np.arange(count, dtype=np.int32)
        self.frames = frames
        self.flows = frames.new_empty(count, 2, height, width, 2)
        self.duals = frames.new_empty(count, 2, height, width, 4, dtype=torch.float16)
        self.linear = frames.new_empty(count, height, width, 4, dtype=torch.float16)
        self.texture = frames.new_empty(count, height, width, 4)
        self.flow_slots, self.dual_slots = 2 * self.pairs, 2 * self.pairs
        self.flows[:, 0, ..., 0], self.flows[:, 0, ..., 1] = flow or (0, 0)
        self.duals[:, 0] = 0
        self.pixel_grid = _cdiv(height * width, BLOCK), count, 1
        launch.fill_texture(self.pixel_grid, frames, self.texture, height, width)

    def _jobs(self, pairs: Integers) -> Tensor:
        jobs = np.zeros((len(pairs), JOB_FIELDS), np.int64)
        jobs[:, 0] = self.flow_slots[pairs]
        return torch.from_numpy(jobs).to(self.frames.device, non_blocking=True)

    def warp(self) -> None:
        arrays = self._jobs(self.pairs), self.frames, self.texture, self.flows, self.linear
        self.launch.warp(self.pixel_grid, *arrays, *self.size)

    def median(self, pairs: Integers) -> None:
        height, width = self.size
        grid = _cdiv(_cdiv(height, network.OUTPUT_ROWS) * width * 2, BLOCK), len(pairs), 1
        self.launch.median(grid, self._jobs(pairs), self.flows, height, width)
        self.flow_slots[pairs] ^= 1

    def iterate(self, pairs: Integers, counts: Integers) -> NDArray[np.float64]:
        """Counts above the longest pass take several launches, which are queued together."""
        height, width = self.size
        jobs, last_jobs, sizes = _split_into_passes(pairs, counts, self.flow_slots, self.dual_slots)
        queued = torch.from_numpy(jobs).to(self.frames.device, non_blocking=True)
        strips = _cdiv(width, TILE_LANES - 2 * p.LONGEST_PASS)
        for size, batch in zip(sizes, queued.split_with_sizes(sizes), strict=True):
            # Tall tiles overlap less; short ones keep the card busy when few pairs are left.
            rows = min(max(height * strips * size // BUSY_TILES, MIN_ROWS), MAX_ROWS)
            rows = _cdiv(height, _cdiv(height, rows))
            arrays = batch, self.flows, self.duals, self.linear
            self.launch.iterate((strips, _cdiv(height, rows), size), *arrays, height, width, rows)
        changes: NDArray[np.int64] = queued.cpu().numpy()[last_jobs, 3]
        return changes / CHANGE_UNITS

    def flow(self) -> tuple[Tensor, Tensor]:
        current = self.flows.flatten(0, 1).index_select(0, self._jobs(self.pairs)[:, 0])
        return current[..., 0], current[..., 1]


class GpuKernels:
    def __init__(self, device: str) -> None:
        self.device = torch.device(device)
        self.fill_texture = Launcher(kernels.fill_texture, BLOCK)
        self.warp = Launcher(kernels.warp, BLOCK)
        self.median = Launcher(kernels.median, BLOCK)
        self.iterate = Launcher(kernels.iterate, TILE_LANES)

    def activate(self) -> torch.cuda.device:
        return torch.cuda.device(self.device)

    def batch_pairs(self, height: int, width: int) -> int:
        """A camera cut holds its batch up for a fixed time, so batches are as large as is safe."""
        memory = gpu_memory(str(self.device))
        return max(1, min(MAX_BATCH_PAIRS, memory // 4 // (BYTES_PER_PIXEL * height * width)))

    def upload(self, gray: NDArray[np.uint8]) -> Tensor:
        return torch.tensor(np.ascontiguousarray(gray), device=self.device).float()

    def resize(self, planes: Tensor, size: Size, scale: float | None = None) -> Tensor:
        # `interpolate` takes a size or a ratio, and the pyramid needs both.
        resized = torch.ops.aten.upsample_bilinear2d(planes[None], size, False, scale, scale)
        return resized[0].contiguous()

    def level(self, frames: Tensor, flow: list[Tensor] | None) -> GpuLevel:
        return GpuLevel(self, frames, flow)

    def download(self, flow: Sequence[Tensor], out: NDArray[Any]) -> None:
        target = torch.from_numpy(out)
        # Through a small pinned buffer, the copy is several times as fast.
        pairs = _cdiv(STAGING_BYTES, out[0].nbytes)
        staging = torch.empty_like(target[:pairs], pin_memory=True)
        stacked = torch.stack(list(flow), dim=-1).to(target.dtype)
        for source, piece in zip(stacked.split(pairs), target.split(pairs), strict=True):
            piece.copy_(staging[: len(piece)].copy_(source))
