"""Our own head: several dilated networks, each learning type and speed beside its task.

Type and speed say much about each other, so each is a hint for the other in training. No hint is
an input: prediction needs only the features.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlbcli.core.devices import training_autocast
from mlbcli.models.tasks import Form
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.examples import Batch
from mlbcli.models.training.model import Model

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

    def build_head(self, blueprint: Blueprint, width: int) -> nn.Module:
        self.sizes = [blueprint.classes, TYPE_SLOTS, SPEED_BINS]
        self.register_buffer("speeds_mph", torch.zeros(SPEED_BINS))
        return nn.ModuleList(blueprint.make_head(width, sum(self.sizes)) for _ in range(MEMBERS))

    def start_outputs(self, targets: Tensor, hints: Tensor, regression_gain: float) -> None:
        super().start_outputs(targets, hints, regression_gain)
        if len(speeds := hints[:, 1][hints[:, 1].isfinite()]):
            low, high = speeds.aminmax()
            self.speeds_mph.copy_(torch.linspace(low, high, SPEED_BINS))

    def member_logits(self, features: Tensor, mask: Tensor, pitchers: Tensor) -> list[Tensor]:
        """Each member's logits of the task, of the type and of the speed, side by side."""
        values, mask = self.inputs(features, mask)
        with training_autocast(values.device, self.training):
            return [self.convolve(n, values, mask, pitchers).float() for n in range(MEMBERS)]

    def convolve(self, number: int, values: Tensor, mask: Tensor, pitchers: Tensor) -> Tensor:
        return self.head[number](values, mask)

    def logits(self, features: Tensor, mask: Tensor, pitchers: Tensor) -> Tensor:
        return torch.stack(self.member_logits(features, mask, pitchers)).mean(0)

    def forward(self, features: Tensor, mask: Tensor, pitchers: Tensor | None = None) -> Tensor:
        if pitchers is None:
            pitchers = mask.new_zeros(len(mask), dtype=torch.long)
        return self._outputs(self.logits(features, mask, pitchers))

    def _outputs(self, logits: Tensor) -> Tensor:
        own, _, speed = logits.split(self.sizes, dim=-1)
        if self.task.form is not Form.REGRESSION:
            return own * self.output_scale + self.output_offset
        # The median, which is the best guess under absolute error.
        shares = speed.softmax(-1)
        bins_below = ((0.5 - (shares.cumsum(-1) - shares)) / (shares + 1e-12)).clamp(0, 1).sum(-1)
        spacing = self.speeds_mph[1] - self.speeds_mph[0]
        median: Tensor = self.speeds_mph[0] + (bins_below - 0.5) * spacing
        return median[:, None]

    def training_losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        targets, losses = batch.rows(batch.targets), []
        of_members = self.member_logits(batch.features, batch.mask, batch.pitchers)
        members = list(map(batch.rows, of_members))
        for logits in members:
            own = self.task_loss(logits, targets, batch.hints, _LABEL_SMOOTHING)
            losses.append(own if self.task.per_step else own + self._hint_loss(logits, batch.hints))
        together = self._outputs(torch.stack(members).detach().mean(0))
        return torch.stack(losses).mean(), self.loss(together, targets)

    def task_loss(
        self, logits: Tensor, targets: Tensor, hints: Tensor, smoothing: float = 0
    ) -> Tensor:
        if self.task.form is Form.REGRESSION:
            return self._speed_loss(logits, hints)
        return self.loss(logits[:, : self.sizes[0]] + self.output_offset, targets, smoothing)

    def _hint_loss(self, logits: Tensor, hints: Tensor) -> Tensor:
        """Cross-entropy with an all-zero target is zero, so a clip without a hint adds nothing."""
        of_type = functional.cross_entropy(logits.split(self.sizes, dim=1)[1], type_shares(hints))
        if self.task.form is Form.REGRESSION:
            return of_type
        of_speed = self._speed_loss(logits, hints)
        return of_speed if self.task.column == "type" else of_speed + of_type

    def _speed_loss(self, logits: Tensor, hints: Tensor) -> Tensor:
        return functional.cross_entropy(logits[:, -SPEED_BINS:], self.speed_shares(hints))

    def speed_shares(self, hints: Tensor) -> Tensor:
        nearness = -0.5 * ((hints[:, 1:] - self.speeds_mph) / _SPEED_BLUR_MPH) ** 2
        return nearness.softmax(1).nan_to_num()


def type_shares(hints: Tensor) -> Tensor:
    return (hints[:, :1] == torch.arange(TYPE_SLOTS, device=hints.device)).float()
