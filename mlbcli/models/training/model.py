"""A head, with the scaling of its inputs and outputs that the training part gave it."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlbcli.models.heads.kinematics import (
    STEPS_A_SECOND,
    body_joints,
    cropped_at_random,
    kinematics,
    partly_hidden,
    shaken,
)
from mlbcli.models.tasks import Form
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.examples import Batch

# A feature that hardly varied in training must not swamp the others later.
LARGEST_DEVIATION = 20
# Nor must augmenting a joint that stands still. Real pitchers' joints all vary by more than this.
LEAST_JOINT_DEVIATION = 0.015


class Model(nn.Module):
    feature_mean: Tensor
    feature_scale: Tensor
    output_offset: Tensor
    output_scale: Tensor

    def __init__(self, blueprint: Blueprint, dropout: float) -> None:
        super().__init__()
        self.task, self.dropout, classes = blueprint.task, dropout, blueprint.classes
        self.takes_skeletons = blueprint.spec.takes_skeletons
        self.takes_kinematics = blueprint.takes_kinematics
        self.fps = blueprint.fps or STEPS_A_SECOND
        width = blueprint.head_width
        self.head = self.build_head(blueprint, width)
        self.register_buffer("feature_mean", torch.zeros(width))
        self.register_buffer("feature_scale", torch.ones(width))
        self.register_buffer("output_offset", torch.zeros(classes))
        self.register_buffer("output_scale", torch.ones(classes))

    def build_head(self, blueprint: Blueprint, width: int) -> nn.Module:
        return blueprint.make_head(width, blueprint.classes)

    def standardise(self, clips: Iterable[Tensor]) -> None:
        """Scale features to unit variance."""
        steps = 0
        total, squares = self.feature_mean.new_zeros(2, len(self.feature_mean)).double()
        for clip in clips:
            if self.takes_kinematics:
                whole = clip.new_ones(1, len(clip), dtype=torch.bool)
                clip = kinematics(body_joints(clip[None], whole), self.fps)[0]
            values = clip.double()
            steps += len(values)
            total += values.sum(0)
            squares += values.square().sum(0)
        mean = total / steps
        deviation = (squares / steps - mean.square()).clamp(min=0).sqrt()
        floor = LEAST_JOINT_DEVIATION if self.takes_kinematics else 0
        self.feature_mean.copy_(mean)
        self.feature_scale.copy_(
            torch.where(deviation > 1e-6 * mean.abs() + 1e-30, 1 / deviation.clamp(min=floor), 0)
        )

    def start_outputs(self, targets: Tensor, hints: Tensor, regression_gain: float) -> None:
        """Start from the answer that needs no video."""
        if self.task.form is Form.REGRESSION:
            self.output_offset.copy_(targets.mean(0))
            self.output_scale.copy_(targets.std(0, correction=0).clamp(min=1e-3) * regression_gain)
        else:
            share = (targets.sum(0) + 0.5) / (len(targets) + 1)
            self.output_offset.copy_(
                share.logit() if self.task.form is Form.MULTI_LABEL else share.log()
            )

    def fit_directly(self, training: Iterable[Batch]) -> None:
        """Before the first epoch, fit the parts that are solved and not trained by gradient."""

    def weigh_members(self, validation: Iterable[Batch]) -> None:
        """After an epoch, set how much each part of the model counts."""

    def inputs(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """What the head sees of stored features."""
        values = features.to(torch.float32, copy=True)
        if self.takes_skeletons:
            return values, mask
        if self.takes_kinematics:
            if self.training and not self.task.per_step:
                values, mask = cropped_at_random(values, mask)
            joints = body_joints(values, mask)
            values = kinematics(shaken(joints) if self.training else joints, self.fps)
        values.sub_(self.feature_mean).mul_(self.feature_scale)
        values.clamp_(-LARGEST_DEVIATION, LARGEST_DEVIATION)
        if self.training and self.takes_kinematics:
            values = partly_hidden(values, mask, self.fps)
        if self.training and self.dropout:
            # Whole features drop out of a clip, which leaves its maxima and means unbiased.
            values.mul_(functional.dropout(torch.ones_like(values[:, :1]), self.dropout))
        return values, mask

    def forward(self, features: Tensor, mask: Tensor, pitchers: Tensor | None = None) -> Tensor:
        """Logits, or the predicted numbers. Only a model of deliveries uses pitchers' numbers."""
        outputs: Tensor = self.head(*self.inputs(features, mask))
        return outputs * self.output_scale + self.output_offset

    def training_losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """What is minimised, and the task's own loss, as the validation part has it."""
        loss = self.loss(batch.rows(self(batch.features, batch.mask)), batch.rows(batch.targets))
        return loss, loss

    def rescale_outputs(self, scale: float, shifts: Tensor) -> None:
        self.output_scale.mul_(scale)
        self.output_offset.mul_(scale).add_(shifts.to(self.output_offset))

    def loss(self, outputs: Tensor, targets: Tensor, smoothing: float = 0) -> Tensor:
        """The mean over rows x classes."""
        if self.task.form is Form.MULTI_LABEL:
            return functional.binary_cross_entropy_with_logits(outputs, targets)
        if self.task.form is Form.SINGLE_LABEL:
            return functional.cross_entropy(outputs, targets, label_smoothing=smoothing)
        return functional.l1_loss(outputs, targets)
