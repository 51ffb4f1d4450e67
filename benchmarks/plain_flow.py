"""TV-L1's kernels in plain, batched PyTorch: the GPU's peer. It runs under mlb's own driver."""

import numpy as np
import torch
from torch.nn import functional

from mlbcli.video.flow import parameters as p
from mlbcli.video.flow.gpu import GpuKernels


class PlainLevel:
    def __init__(self, frames, flow):
        self.first, second = frames[:-1, None], frames[1:, None]
        edged = functional.pad(second, (1, 1, 1, 1), mode="replicate")
        along_x, along_y = (
            edged[..., 1:-1, 2:] - edged[..., 1:-1, :-2],
            edged[..., 2:, 1:-1] - edged[..., :-2, 1:-1],
        )
        self.texture = torch.cat([second, along_x / 2, along_y / 2], dim=1)
        self.motion = torch.stack(flow, dim=1) if flow else torch.zeros_like(self.texture[:, :2])
        self.dual_x, self.dual_y = torch.zeros_like(self.motion), torch.zeros_like(self.motion)

    def warp(self):
        height, width = self.first.shape[2:]
        x, y = (torch.arange(side, device=self.first.device) for side in (width, height))
        places = [
            (x + self.motion[:, 0]) / (width - 1),
            (y[:, None] + self.motion[:, 1]) / (height - 1),
        ]
        grid = 2 * torch.stack(places, dim=-1) - 1
        sampled = functional.grid_sample(self.texture, grid, "bicubic", align_corners=True)
        self.gradient = sampled[:, 1:]
        self.residual = (
            sampled[:, :1] - self.first - (self.gradient * self.motion).sum(1, keepdim=True)
        )

    def median(self, pairs):
        edged = functional.pad(self.motion[pairs], (2, 2, 2, 2), mode="replicate")
        self.motion[pairs] = edged.unfold(2, 5, 1).unfold(3, 5, 1).flatten(-2).median(-1).values

    def iterate(self, pairs, counts):
        changes = np.empty(len(pairs))
        for count in np.unique(counts):
            changes[counts == count] = self._iterate(pairs[counts == count], count).cpu()
        return changes

    def _iterate(self, pairs, count):
        arrays = self.motion, self.dual_x, self.dual_y, self.gradient, self.residual
        motion, dual_x, dual_y, gradient, residual = (array[pairs] for array in arrays)
        inverse = -1 / (gradient.square().sum(1, keepdim=True) + p.FLAT_GRADIENT)
        for _ in range(count):
            pull = (residual + (gradient * motion).sum(1, keepdim=True)) * inverse
            divergence = functional.pad(dual_x, (1, 0)).diff(dim=3) + functional.pad(
                dual_y, (0, 0, 1, 0)
            ).diff(dim=2)
            step = gradient * pull.clamp(-p.DATA_STEP, p.DATA_STEP) + p.THETA * divergence
            motion += step
            along_x = p.DUAL_STEP * functional.pad(motion.diff(dim=3), (0, 1))
            along_y = p.DUAL_STEP * functional.pad(motion.diff(dim=2), (0, 0, 0, 1))
            norm = 1 + torch.hypot(along_x, along_y)
            dual_x, dual_y = (dual_x + along_x) / norm, (dual_y + along_y) / norm
        self.motion[pairs], self.dual_x[pairs], self.dual_y[pairs] = motion, dual_x, dual_y
        return step.square().sum((1, 2, 3))

    def flow(self):
        return self.motion[:, 0], self.motion[:, 1]


class PlainKernels(GpuKernels):
    def level(self, frames, flow):
        return PlainLevel(frames, flow)
