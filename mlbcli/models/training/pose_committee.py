"""The committee for one pitch's skeletons, which gains members that read the aligned delivery."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from mlbcli.models.heads.delivery import STEPS, Bodies, TypicalDelivery
from mlbcli.models.heads.dilated import UNITS
from mlbcli.models.heads.kinematics import KINEMATICS_WIDTH, body_joints, shaken, steps_seen
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.committee import Committee
from mlbcli.models.training.examples import Batch
from mlbcli.models.training.relevance import fit_linear

READERS = 3
# A reader's hidden size, as a multiple of the convolutions'.
_READER_GROWTH = 2
_STEPS_READ, _READER_DROPOUT = 20, 0.4
# Medians over more batches than this would cost memory and hardly change.
_MOST_BATCHES_FOR_TYPICAL = 32
# Deviations of the training noise, which is gentler than the convolutions' as departures are small.
_SKEW, _JOINT_OFFSET, _JITTER_STEPS = 0.05, 0.015, 0.25
_SHARES_TRIED = 21


class PoseCommittee(Committee):
    """A linear member is solved first, and the readers see the steps that mattered to it."""

    relevance: Tensor
    weights: Tensor
    biases: Tensor
    aligned_share: Tensor

    def build_head(self, blueprint: Blueprint, width: int) -> nn.Module:
        members, outputs = super().build_head(blueprint, width), sum(self.sizes)
        self.typical = TypicalDelivery()
        units = _READER_GROWTH * (blueprint.hidden or UNITS)
        self.readers = nn.ModuleList(_reader(units, outputs) for _ in range(READERS))
        self.register_buffer("relevance", torch.ones(STEPS))
        self.register_buffer("weights", torch.zeros(outputs, STEPS * KINEMATICS_WIDTH))
        self.register_buffer("biases", torch.zeros(outputs))
        self.register_buffer("aligned_share", torch.tensor(0.75))
        return members

    def fit_directly(self, training: Iterable[Batch]) -> None:
        seen = [(_bodies(b.features, b.mask), b.targets, b.hints) for b in training]
        bodies, targets, hints = zip(*seen, strict=True)
        self.typical.fit(bodies[:: -(-len(bodies) // _MOST_BATCHES_FOR_TYPICAL)])
        departures = [self.typical.departures(each, self.typical.starts(each)) for each in bodies]
        loss = partial(self.task_loss, targets=torch.cat(targets), hints=torch.cat(hints))
        fitted = fit_linear(torch.cat(departures), sum(self.sizes), loss)
        self.weights, self.biases, self.relevance = fitted

    @torch.no_grad()
    def weigh_members(self, validation: Iterable[Batch]) -> None:
        """Each share counts by how likely it makes these clips, so a few clips cannot swing it."""
        shares = torch.linspace(0, 1, _SHARES_TRIED, device=self.weights.device)
        # The prior leans to the aligned side, which carried over to new games better.
        losses = -2 * shares.log()
        for batch in validation:
            convolved, aligned = self._both_sides(batch.features, batch.mask)
            blends = (convolved.lerp(aligned, share) for share in shares)
            each = [self.task_loss(logits, batch.targets, batch.hints) for logits in blends]
            losses += torch.stack(each) * len(batch.mask)
        self.aligned_share = (-losses).softmax(0) @ shares

    def member_logits(self, features: Tensor, mask: Tensor) -> Iterator[Tensor]:
        yield from super().member_logits(features, mask)
        yield from self._reader_logits(self._departures(features, mask))

    def logits(self, features: Tensor, mask: Tensor) -> Tensor:
        return torch.lerp(*self._both_sides(features, mask), self.aligned_share)

    def _both_sides(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        convolved = torch.stack(list(super().member_logits(features, mask))).mean(0)
        departures = self._departures(features, mask)
        linear = nn.functional.linear(departures.flatten(1), self.weights, self.biases)
        return convolved, (linear + torch.stack(self._reader_logits(departures)).mean(0)) / 2

    def _departures(self, features: Tensor, mask: Tensor) -> Tensor:
        bodies = _bodies(features, mask)
        starts = self.typical.starts(bodies)
        if self.training:
            bodies = replace(bodies, joints=shaken(bodies.joints, _SKEW, _JOINT_OFFSET))
            starts = starts + _JITTER_STEPS * torch.randn_like(starts)
        return self.typical.departures(bodies, starts)

    def _reader_logits(self, departures: Tensor) -> list[Tensor]:
        # Stable, so that equally relevant steps keep their order on every device.
        steps = self.relevance.argsort(descending=True, stable=True)[:_STEPS_READ]
        read = (departures[:, steps] * self.relevance[steps, None].sqrt()).flatten(1)
        return [reader(read) for reader in self.readers]


def _reader(units: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Dropout(_READER_DROPOUT),
        nn.Linear(_STEPS_READ * KINEMATICS_WIDTH, units),
        nn.GELU(),
        nn.Dropout(_READER_DROPOUT),
        nn.Linear(units, outputs),
    )


def _bodies(features: Tensor, mask: Tensor) -> Bodies:
    return Bodies(body_joints(features.float(), mask), steps_seen(features, mask))
