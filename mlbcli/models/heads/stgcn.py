"""The original ST-GCN of Yan, Xiong and Lin, as the second paper uses it."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from mlbcli.core.devices import training_autocast
from mlbcli.models.heads.kinematics import steps_seen
from mlbcli.models.heads.masking import take_steps
from mlbcli.video.pose.skeleton import BONES, JOINTS, NECK, WIDTH

# Batch norm would see padding, so every clip is stretched to one length.
STEPS = 64
# Each block's channels, as a multiple of the first block's.
_GROWTH = (1, 1, 1, 1, 2, 2, 2, 4, 4, 4)
_TEMPORAL_WINDOW = 9
_DROPOUT = 0.5


def partitions() -> Tensor:
    """3 x sender x receiver: self-links, senders no nearer to the neck, and senders nearer."""
    links = torch.eye(JOINTS)
    for joint, parent in BONES:
        links[joint, parent] = links[parent, joint] = 1
    # As in the original, all joints beyond one hop count as equally far.
    hops = 2 - links[NECK] - torch.eye(JOINTS)[NECK]
    is_self, is_nearer = torch.eye(JOINTS).bool(), hops[:, None] < hops
    return torch.stack([is_self, ~is_self & ~is_nearer, is_nearer]) * links / links.sum(0)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, is_first: bool) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(inputs, 3 * outputs, 1)
        self.importance = nn.Parameter(torch.ones(3, JOINTS, JOINTS))
        padding = _TEMPORAL_WINDOW // 2, 0
        self.temporal = nn.Sequential(
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, (_TEMPORAL_WINDOW, 1), (stride, 1), padding),
            nn.BatchNorm2d(outputs),
            nn.Dropout(0 if is_first else _DROPOUT),
        )
        self.residual: nn.Module | None = None if is_first else nn.Identity()
        if stride > 1:
            shortcut = nn.Conv2d(inputs, outputs, 1, (stride, 1))
            self.residual = nn.Sequential(shortcut, nn.BatchNorm2d(outputs))

    def forward(self, values: Tensor, graph: Tensor) -> Tensor:
        """Batch x channels x time x joints, with the channels last in memory."""
        batch, _, steps, _ = values.shape
        thirds = self.spatial(values).permute(0, 2, 3, 1).reshape(batch * steps, 3 * JOINTS, -1)
        mixing = (graph * self.importance).permute(2, 1, 0).flatten(1)
        mixed = torch.bmm(mixing.expand(len(thirds), -1, -1), thirds)
        result: Tensor = self.temporal(mixed.unflatten(0, (batch, steps)).permute(0, 3, 1, 2))
        return (result if self.residual is None else result + self.residual(values)).relu()


class STGCN(nn.Module):
    graph: Tensor

    def __init__(self, width: int, classes: int, hidden: int = 64) -> None:
        super().__init__()
        widths = [3, *(hidden * times for times in _GROWTH)]
        self.register_buffer("graph", partitions(), persistent=False)
        self.normalise = nn.BatchNorm1d(WIDTH)
        self.blocks = nn.ModuleList(
            Block(inputs, outputs, 2 if number and outputs > inputs else 1, is_first=number == 0)
            for number, (inputs, outputs) in enumerate(pairwise(widths))
        )
        self.classify = nn.Linear(widths[-1], classes)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        values = self.normalise(_stretched(features, mask).mT).mT.contiguous()
        values = values.unflatten(2, (JOINTS, 3)).permute(0, 3, 1, 2)
        with training_autocast(values.device, self.training):
            for block in self.blocks:
                values = block(values, self.graph)
        return self.classify(values.float().mean((2, 3)))


def _stretched(features: Tensor, mask: Tensor) -> Tensor:
    """Evenly spaced steps, from the first in which the pitcher is seen to the last."""
    seen = steps_seen(features, mask).int()
    first, last = seen.argmax(1, keepdim=True), seen.cumsum(1).argmax(1, keepdim=True)
    shares = (torch.arange(STEPS, device=mask.device) + 0.5) / STEPS
    return take_steps(features, first + (shares * (last + 1 - first)).long())
