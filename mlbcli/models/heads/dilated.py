"""The committee's members: dilated convolutions, which look for a brief cue anywhere in a clip."""

import math

from torch import Tensor, nn
from torch.nn import functional

from mlbcli.models.heads.masking import zero_padding

UNITS = 64
_DILATIONS = (1, 2, 4, 8)
_DROPOUT = 0.2


class _Convolution(nn.Module):
    """Over the time of batch x time x channels. As an image, it needs no transposed copy."""

    def __init__(self, inputs: int, outputs: int, dilation: int) -> None:
        super().__init__()
        self.layer = nn.Conv2d(
            inputs, outputs, (1, 3), padding=(0, dilation), dilation=(1, dilation)
        )

    def forward(self, values: Tensor) -> Tensor:
        convolved: Tensor = self.layer(values[:, None].permute(0, 3, 1, 2))
        return convolved.permute(0, 2, 3, 1)[:, 0]


class DilatedSteps(nn.Module):
    def __init__(self, width: int, classes: int, hidden: int = UNITS) -> None:
        super().__init__()
        self.embed = _Convolution(width, hidden, 1)
        self.convolutions = nn.ModuleList(_Convolution(hidden, hidden, each) for each in _DILATIONS)
        self.norms = nn.ModuleList(nn.LayerNorm(hidden) for _ in range(len(_DILATIONS) + 1))
        self.classify = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(hidden, classes))

    def encode(self, features: Tensor, mask: Tensor) -> Tensor:
        values = self.embed(zero_padding(features, mask))
        valid = mask[..., None].to(values.dtype)
        for convolution, norm in zip(self.convolutions, self.norms, strict=False):
            values = values + convolution(functional.gelu(norm(values)) * valid)
        return self.norms[-1](values)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.classify(self.encode(features, mask))


class DilatedPool(DilatedSteps):
    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        encoded = self.encode(features, mask).masked_fill(~mask[..., None], -math.inf)
        return self.classify(encoded.max(1).values)
