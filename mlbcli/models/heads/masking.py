"""Operations on padded batches that keep padding out of the answer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def mask_of(clips: Sequence[Tensor]) -> Tensor:
    """For these clips once they are padded to one length. It is on the CPU."""
    lengths = torch.tensor(list(map(len, clips)))
    return torch.arange(int(lengths.max())) < lengths[:, None]


def zero_padding(values: Tensor, mask: Tensor) -> Tensor:
    return values.masked_fill(~mask[..., None], 0)


def take_steps(values: Tensor, steps: Tensor) -> Tensor:
    """For each clip, the rows of `values` at its own `steps`, which may have further axes."""
    clips = torch.arange(len(values), device=values.device)
    return values[clips.view(-1, *[1] * (steps.ndim - 1)), steps]


def extend_edges(values: Tensor, mask: Tensor, window: int) -> Tensor:
    """Repeat each clip's first and last step, so that a window fits around every step."""
    steps = torch.arange(mask.shape[1] + window - 1, device=mask.device) - window // 2
    return take_steps(values, steps.clamp(min=0).minimum(mask.sum(1, keepdim=True) - 1))


class BidirectionalLSTM(nn.Module):
    """Reverses each clip within its own length, which is faster than packing sequences."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(width, hidden, batch_first=True)
        self.backwards = nn.LSTM(width, hidden, batch_first=True)

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Both directions' states at each step."""
        steps = torch.arange(mask.shape[1], device=mask.device)
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps)
        backwards = self.backwards(take_steps(features, mirrored))[0]
        return self.forwards(features)[0], take_steps(backwards, mirrored)
