"""Heads that give one answer for a clip: section 4 of the first paper."""

import math

import torch
from torch import Tensor, nn

from mlbcli.models.heads.filters import SubEventFilters
from mlbcli.models.heads.masking import BidirectionalLSTM, take_steps, zero_padding

LSTM_UNITS = 512


class MeanPool(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.classify = nn.Linear(width, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        mean = zero_padding(features, mask).sum(1) / mask.sum(1, keepdim=True)
        return self.classify(mean)


class Pyramid(nn.Module):
    """The maximum of each part of the clip. Parts round outwards, so none is empty."""

    def __init__(self, width: int, classes: int, levels: tuple[int, ...] = (1, 2, 4)) -> None:
        super().__init__()
        self.levels = levels
        self.classify = nn.Linear(sum(levels) * width, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        length, pooled = mask.sum(1)[:, None, None], []
        for parts in self.levels:
            part = torch.arange(parts, device=mask.device)[:, None]
            first, last = part * length // parts, ((part + 1) * length - 1) // parts
            offsets = torch.arange(math.ceil(mask.shape[1] / parts) + 1, device=mask.device)
            pooled.append(take_steps(features, (first + offsets).minimum(last)).amax(2))
        return self.classify(torch.cat(pooled, dim=1).flatten(1))


class FinalStates(nn.Module):
    def __init__(self, width: int, classes: int, hidden: int = LSTM_UNITS) -> None:
        super().__init__()
        self.lstm = BidirectionalLSTM(width, hidden)
        self.classify = nn.Linear(2 * hidden, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        forwards, backwards = self.lstm(zero_padding(features, mask), mask)
        final = torch.cat([take_steps(forwards, mask.sum(1) - 1), backwards[:, 0]], dim=1)
        return self.classify(final)


class ConvolutionPool(nn.Module):
    def __init__(
        self, width: int, classes: int, window: int = 5, hidden: int | None = None
    ) -> None:
        super().__init__()
        self.convolve = nn.Conv1d(width, hidden or width, window, padding=window // 2)
        self.classify = nn.Linear(hidden or width, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        convolved = self.convolve(zero_padding(features, mask).mT)[..., : mask.shape[1]]
        return self.classify(convolved.masked_fill(~mask[:, None], -math.inf).amax(2))


class SubEvents(nn.Module):
    def __init__(self, width: int, classes: int, filters: int = 3, gaussians: int = 3) -> None:
        super().__init__()
        self.filters = SubEventFilters(filters, gaussians)
        self.classify = nn.Linear(self.filters.count * width, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        pooled = self.filters(mask) @ zero_padding(features, mask)
        return self.classify(pooled.flatten(1))
