"""Temporal Gaussian mixtures, from Piergiovanni and Ryoo's later paper."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlbcli.models.heads.filters import SuperEvents
from mlbcli.models.heads.masking import zero_padding

BUMPS, WINDOW, CHANNELS, HIDDEN = 16, 5, 8, 512


class MixtureLayer(nn.Module):
    """Batch x channels x time x width, with the same kernels for every feature."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.centre = nn.Parameter(torch.linspace(-1.5, 1.5, BUMPS))
        self.log_sigma = nn.Parameter(torch.full((BUMPS,), -0.5))
        self.mixture = nn.Parameter(2 * torch.randn(outputs, inputs, BUMPS))
        self.combine = nn.Linear(inputs, outputs) if inputs > 1 else None

    def kernels(self) -> Tensor:
        """Outputs x inputs x window; each kernel sums to one."""
        centre = (WINDOW - 1) * (self.centre[:, None].tanh() + 1) / 2
        distance = torch.arange(WINDOW, device=centre.device) - centre
        bumps = (-0.5 * (distance / self.log_sigma[:, None].exp()) ** 2).softmax(1)
        return self.mixture.softmax(2) @ bumps

    def forward(self, values: Tensor) -> Tensor:
        kernels, padding = self.kernels()[..., None], (WINDOW // 2, 0)
        if self.combine is None:
            return functional.conv2d(values, kernels, padding=padding)
        weighted = kernels * self.combine.weight[..., None, None]
        return functional.conv2d(values, weighted, self.combine.bias, padding=padding).relu()


class GaussianMixtures(nn.Module):
    def __init__(
        self, width: int, classes: int, super_events: bool = False, hidden: int = HIDDEN
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            MixtureLayer(inputs, CHANNELS) for inputs in (1, CHANNELS, CHANNELS)
        )
        self.super_events = SuperEvents(width, classes) if super_events else None
        self.classify = nn.Sequential(
            nn.Dropout(0.5),
            nn.ReLU(),
            nn.Linear(2 * width + (classes if super_events else 0), hidden),
            nn.ReLU(),
            nn.Linear(hidden, classes),
        )

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        features = zero_padding(features, mask)
        filtered = features[:, None]
        for layer in self.layers:
            filtered = layer(filtered) * mask[:, None, :, None]
        joined = [filtered.max(1).values, features]
        if self.super_events:
            joined.append(self.super_events(features, mask)[:, None].expand(-1, mask.shape[1], -1))
        return self.classify(torch.cat(joined, dim=2))
