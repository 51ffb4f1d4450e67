"""Heads that give an answer at every step: section 5 of the first paper."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlbcli.models.heads.catalogue import WINDOW
from mlbcli.models.heads.clip import LSTM_UNITS
from mlbcli.models.heads.filters import SubEventFilters, SuperEvents
from mlbcli.models.heads.masking import BidirectionalLSTM, extend_edges, zero_padding


def _slide(features: Tensor, mask: Tensor, kernel: Tensor) -> Tensor:
    """Convolve with a kernel of window x classes x width, with zeros beyond each clip.

    Projecting to the classes before shifting in time touches the wide features only once.
    """
    window, classes, _ = kernel.shape
    projected = zero_padding(functional.linear(features, kernel.flatten(0, 1)), mask)
    padded = functional.pad(projected, (0, 0, window // 2, (window - 1) // 2))
    return _add_shifted(padded.split(classes, dim=2), 1, mask.shape[1])


def _add_shifted(parts: tuple[Tensor, ...], spacing: int, steps: int) -> Tensor:
    return torch.stack([part[:, n * spacing :][:, :steps] for n, part in enumerate(parts)]).sum(0)


class SlidingMean(nn.Module):
    """With a window of one step, this is the per-frame classifier."""

    def __init__(self, width: int, classes: int, window: int = WINDOW) -> None:
        super().__init__()
        self.window = window
        self.classify = nn.Linear(width, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        logits = extend_edges(self.classify(features), mask, self.window)
        return logits.unfold(1, self.window, 1).mean(3)


class SlidingPyramid(nn.Module):
    def __init__(
        self, width: int, classes: int, window: int = 8, levels: tuple[int, ...] = (2, 4, 8)
    ) -> None:
        super().__init__()
        if any(window % parts for parts in levels):
            raise ValueError(f"A window of {window} steps does not divide into {levels} parts.")
        self.window, self.levels = window, levels
        self.classify = nn.Linear(sum(levels) * width, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        extended, classes = extend_edges(features, mask, self.window), self.classify.out_features
        weights = self.classify.weight.view(classes, sum(self.levels), -1).transpose(0, 1)
        logits: Tensor = self.classify.bias
        for parts, weight in zip(self.levels, weights.split(list(self.levels)), strict=True):
            length = self.window // parts
            pooled = extended[:, length - 1 :]
            for offset in range(length - 1):
                pooled = pooled.maximum(extended[:, offset : offset + pooled.shape[1]])
            projected = functional.linear(pooled, weight.flatten(0, 1))
            logits = logits + _add_shifted(projected.split(classes, dim=2), length, mask.shape[1])
        return logits


class Recurrent(nn.Module):
    def __init__(self, width: int, classes: int, hidden: int = LSTM_UNITS) -> None:
        super().__init__()
        self.lstm = BidirectionalLSTM(width, hidden)
        self.classify = nn.Linear(2 * hidden, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        states = self.lstm(zero_padding(features, mask), mask)
        return self.classify(torch.cat(states, dim=2))


class Convolution(nn.Module):
    """The paper puts nothing between its two linear layers, so they are multiplied out first."""

    def __init__(
        self, width: int, classes: int, window: int = WINDOW, hidden: int | None = None
    ) -> None:
        super().__init__()
        self.convolve = nn.Conv1d(width, hidden or width, window)
        self.classify = nn.Linear(hidden or width, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        kernel = torch.einsum("co,odl->lcd", self.classify.weight, self.convolve.weight)
        bias: Tensor = self.classify(self.convolve.bias)
        return _slide(features, mask, kernel) + bias


class SlidingSubEvents(nn.Module):
    """Filters and classifier are both linear, so they too are multiplied out first."""

    def __init__(
        self, width: int, classes: int, window: int = WINDOW, filters: int = 3, gaussians: int = 3
    ) -> None:
        super().__init__()
        self.window = window
        self.filters = SubEventFilters(filters, gaussians)
        self.classify = nn.Linear(self.filters.count * width, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        filters = self.filters(mask.new_ones(1, self.window))[0]
        weight = self.classify.weight.unflatten(1, (len(filters), -1))
        kernel = torch.einsum("fl,cfd->lcd", filters, weight)
        return _slide(features, mask, kernel) + self.classify.bias


class WithSuperEvents(nn.Module):
    """Joining the super-event to each step before a linear classifier adds one scalar a class."""

    def __init__(self, width: int, classes: int, local: Callable[[int, int], nn.Module]) -> None:
        super().__init__()
        self.local = local(width, classes)
        self.super_events = SuperEvents(width, classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.local(features, mask) + self.super_events(features, mask)[:, None]
