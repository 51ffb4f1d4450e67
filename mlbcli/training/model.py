"""A head, with the scaling of its inputs and outputs that the training part gave it."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlbcli.errors import MlbError
from mlbcli.heads import CLIP_HEADS, STEP_HEADS, MakeHead
from mlbcli.tasks import Form, Task

# A feature that hardly varied in training must not swamp the others later.
LARGEST_DEVIATION = 20


def head_named(name: str, task: Task) -> MakeHead:
    heads = STEP_HEADS if task.per_step else CLIP_HEADS
    if name not in heads:
        raise MlbError(
            f'The {task.name} task has no head "{name}". Use one of: {", ".join(heads)}.'
        )
    return heads[name]


class Model(nn.Module):
    feature_mean: Tensor
    feature_scale: Tensor
    output_offset: Tensor
    output_scale: Tensor

    def __init__(self, task: Task, head: str, width: int, classes: int, dropout: float = 0) -> None:
        super().__init__()
        self.form, self.dropout = task.form, dropout
        self.head = head_named(head, task)(width, classes)
        self.register_buffer("feature_mean", torch.zeros(width))
        self.register_buffer("feature_scale", torch.ones(width))
        self.register_buffer("output_offset", torch.zeros(classes))
        self.register_buffer("output_scale", torch.ones(classes))

    def standardise(self, clips: Iterable[Tensor], targets: Tensor, regression_gain: float) -> None:
        """Scale features to unit variance, and start from the answer that needs no video."""
        steps, total, squares = (
            0,
            *torch.zeros(2, len(self.feature_mean)).to(self.feature_mean).double(),
        )
        for clip in clips:
            values = clip.double()
            steps += len(values)
            total += values.sum(0)
            squares += values.square().sum(0)
        mean = total / steps
        deviation = (squares / steps - mean.square()).clamp(min=0).sqrt()
        self.feature_mean.copy_(mean)
        self.feature_scale.copy_(
            torch.where(deviation > 1e-6 * mean.abs() + 1e-30, 1 / deviation, 0)
        )

        if self.form is Form.REGRESSION:
            self.output_offset.copy_(targets.mean(0))
            self.output_scale.copy_(targets.std(0, correction=0).clamp(min=1e-3) * regression_gain)
        else:
            share = (targets.sum(0) + 0.5) / (len(targets) + 1)
            self.output_offset.copy_(
                share.logit() if self.form is Form.MULTI_LABEL else share.log()
            )

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        """Logits, or the predicted numbers."""
        values = (
            features.to(torch.float32, copy=True).sub_(self.feature_mean).mul_(self.feature_scale)
        )
        values.clamp_(-LARGEST_DEVIATION, LARGEST_DEVIATION)
        if self.training and self.dropout:
            # Whole features drop out of a clip, which leaves its maxima and means unbiased.
            values.mul_(functional.dropout(torch.ones_like(values[:, :1]), self.dropout))
        outputs: Tensor = self.head(values, mask) * self.output_scale + self.output_offset
        return outputs

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The mean over rows x classes."""
        if self.form is Form.MULTI_LABEL:
            return functional.binary_cross_entropy_with_logits(outputs, targets)
        if self.form is Form.SINGLE_LABEL:
            return functional.cross_entropy(outputs, targets)
        return functional.l1_loss(outputs, targets)
