"""How our own head is trained: several copies, each learning type and speed beside its task.

Type and speed say much about each other, so each is a hint for the other in training. No hint is
an input: prediction needs only the features.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlbcli.devices import training_autocast
from mlbcli.heads import MakeHead
from mlbcli.tasks import Form
from mlbcli.training.examples import Batch
from mlbcli.training.model import Model

MEMBERS = 4
# Rarer types than these give no hint.
TYPE_SLOTS = 12
# Speeds cluster by type, and the mean of two clusters is wrong for both. Bins can keep them apart.
SPEED_BINS = 32
_SPEED_BLUR_MPH = 1.0
_LABEL_SMOOTHING = 0.05


class Committee(Model):
    head: nn.ModuleList
    speeds_mph: Tensor

    def build_head(self, make: MakeHead, width: int, classes: int) -> nn.Module:
        self.sizes = [classes, TYPE_SLOTS, SPEED_BINS]
        self.register_buffer("speeds_mph", torch.zeros(SPEED_BINS))
        return nn.ModuleList(make(width, sum(self.sizes)) for _ in range(MEMBERS))

    def start_outputs(self, targets: Tensor, hints: Tensor, regression_gain: float) -> None:
        super().start_outputs(targets, hints, regression_gain)
        if len(speeds := hints[:, 1][hints[:, 1].isfinite()]):
            low, high = speeds.aminmax()
            self.speeds_mph.copy_(torch.linspace(low, high, SPEED_BINS))

    def _votes(self, features: Tensor, mask: Tensor) -> list[tuple[Tensor, ...]]:
        values, mask = self.inputs(features, mask)
        with training_autocast(values.device, self.training):
            return [member(values, mask).float().split(self.sizes, dim=-1) for member in self.head]

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        own, _, speed = (
            torch.stack(each) for each in zip(*self._votes(features, mask), strict=True)
        )
        if self.task.form is not Form.REGRESSION:
            return own.mean(0) + self.output_offset
        # The median, which is the best guess under absolute error.
        shares = speed.mean(0).softmax(-1)
        bins_below = ((0.5 - (shares.cumsum(-1) - shares)) / (shares + 1e-12)).clamp(0, 1).sum(-1)
        spacing = self.speeds_mph[1] - self.speeds_mph[0]
        return (self.speeds_mph[0] + (bins_below - 0.5) * spacing)[:, None]

    def training_loss(self, batch: Batch) -> Tensor:
        types, speeds = batch.hints.T
        # Cross-entropy with an all-zero target is zero, so a clip without a hint adds nothing.
        type_targets = (types[:, None] == torch.arange(TYPE_SLOTS, device=types.device)).float()
        nearness = -0.5 * ((speeds[:, None] - self.speeds_mph) / _SPEED_BLUR_MPH) ** 2
        speed_targets = nearness.softmax(1).nan_to_num()
        losses = []
        for own, of_type, of_speed in self._votes(batch.features, batch.mask):
            if self.task.form is not Form.REGRESSION:
                logits = batch.rows(own + self.output_offset)
                losses.append(self.loss(logits, batch.rows(batch.targets), _LABEL_SMOOTHING))
            if not self.task.per_step:
                losses.append(functional.cross_entropy(of_speed, speed_targets))
                if self.task.name != "type":
                    losses.append(functional.cross_entropy(of_type, type_targets))
        return torch.stack(losses).sum() / MEMBERS
