"""The committee's members: dilated convolutions, which look for a brief cue anywhere in a clip."""

import math

from torch import Tensor, nn
from torch.nn import functional

from mlbcli.models.heads.kinematics import STEPS_A_SECOND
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
    """With skeletons' `fps`, the dilations are in twelfths of a second, and otherwise in steps."""

    def __init__(
        self, width: int, classes: int, hidden: int = UNITS, fps: float = STEPS_A_SECOND
    ) -> None:
        super().__init__()
        dilations = [max(1, round(each * fps / STEPS_A_SECOND)) for each in _DILATIONS]
        self.embed = _Convolution(width, hidden, dilations[0])
        self.convolutions = nn.ModuleList(_Convolution(hidden, hidden, each) for each in dilations)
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
    def pooled(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.encode(features, mask).masked_fill(~mask[..., None], -math.inf).max(1).values

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.classify(self.pooled(features, mask))
