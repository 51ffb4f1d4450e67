"""Learnt temporal filters: the first paper's equations 1, 2, 5 and 6."""

import math

import torch
from torch import Tensor, nn

from mlbcli.models.heads.masking import zero_padding


def _spread(count: int) -> Tensor:
    """The middles of equal parts of [-1, 1]."""
    return (2 * torch.arange(count) + 1) / count - 1


def _normalise(log_weights: Tensor, mask: Tensor) -> Tensor:
    return log_weights.masked_fill(~mask[:, None, None], -math.inf).softmax(-1)


def _lengths_and_steps(mask: Tensor) -> tuple[Tensor, Tensor]:
    return mask.sum(1)[:, None, None, None], torch.arange(mask.shape[1], device=mask.device)


class SubEventFilters(nn.Module):
    """M filters of N strided Gaussians. They start out tiling the clip."""

    def __init__(self, filters: int, gaussians: int) -> None:
        super().__init__()
        self.gaussians, self.count = gaussians, filters * gaussians
        self.centre = nn.Parameter(_spread(filters))
        self.stride = nn.Parameter(torch.full((filters,), max(gaussians - 1, 1) / self.count))
        # A share of the clip, like the centre and stride, so that one start suits every rate.
        self.log_sigma = nn.Parameter(torch.full((filters,), math.log(0.75 / self.count)))

    def forward(self, mask: Tensor) -> Tensor:
        """Batch x (M·N) x time; each row sums to one over the valid steps."""
        length, steps = _lengths_and_steps(mask)
        places = torch.arange(self.gaussians, device=mask.device) - (self.gaussians - 1) / 2
        centre = length * (self.centre[:, None, None] + 1) / 2
        stride = length * self.stride[:, None, None] / max(self.gaussians - 1, 1)
        sigma = length * self.log_sigma[:, None, None].exp()
        log_weights = -0.5 * ((steps - centre - places[:, None] * stride) / sigma) ** 2
        return _normalise(log_weights, mask).flatten(1, 2)


class SuperEvents(nn.Module):
    """One scalar a class: its mixture of M filters of N Cauchy bumps, through its classifier."""

    def __init__(self, width: int, classes: int, filters: int = 2, bumps: int = 3) -> None:
        super().__init__()
        centres = _spread(filters * bumps).atanh().view(bumps, filters).T
        self.centre = nn.Parameter(centres.contiguous())
        # Not zero, where the absolute value would give no gradient.
        self.width = nn.Parameter(torch.full((filters, bumps), 0.1))
        self.attention = nn.Parameter(torch.zeros(classes, filters))
        self.classify = nn.Linear(bumps * width, classes, bias=False)

    def filters(self, mask: Tensor) -> Tensor:
        """Batch x M x N x time."""
        length, steps = _lengths_and_steps(mask)
        centre = (length - 1) * (self.centre[..., None].tanh() + 1) / 2
        width = (1 - 2 * self.width[..., None].tanh().abs()).exp()
        return _normalise(-(((steps - centre) / width) ** 2).log1p(), mask)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        pooled = torch.einsum("bmnt,btd->bmnd", self.filters(mask), zero_padding(features, mask))
        logits = self.classify(pooled.flatten(2))
        return torch.einsum("bmc,cm->bc", logits, self.attention.softmax(1))
