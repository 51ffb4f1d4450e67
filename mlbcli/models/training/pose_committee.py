"""The committee for one pitch's skeletons, which gains members that read the aligned delivery."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlbcli.models.heads.delivery import STEPS, Bodies, TypicalDelivery
from mlbcli.models.heads.dilated import UNITS, DilatedPool
from mlbcli.models.heads.kinematics import KINEMATICS_WIDTH, shaken
from mlbcli.models.tasks import Form
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.committee import MEMBERS, SPEED_BINS, Committee, type_shares
from mlbcli.models.training.examples import Batch
from mlbcli.models.training.own_members import OwnLinear, OwnOutputs, SpeedByType
from mlbcli.models.training.relevance import fit_linear, most_relevant

READERS = 3
# A reader's hidden size, as a multiple of the convolutions'.
_READER_GROWTH = 2
# A step is 1/12 s at any frame rate, here and below.
_STEPS_READ, _READER_DROPOUT = 20, 0.4
# Deviations of the training noise, which is gentler than the convolutions' as departures are small.
_SKEW, _JOINT_OFFSET, _JITTER_STEPS = 0.05, 0.015, 0.25
_SHARES_TRIED = 21
# This share of training clips hide their pitcher's name, so that an unknown one can be answered.
_UNNAMED_SHARE = 0.1


class PoseCommittee(Committee):
    """A linear member is solved first, and the readers see the steps that mattered to it.

    With several pitchers, each has his own typical delivery, linear member and last layers.
    """

    relevance: Tensor
    weights: Tensor
    biases: Tensor
    aligned_share: Tensor

    def build_head(self, blueprint: Blueprint, width: int) -> nn.Module:
        members, outputs = super().build_head(blueprint, width), sum(self.sizes)
        self.pitchers, hidden = blueprint.pitchers, blueprint.hidden or UNITS
        self.typical, units = TypicalDelivery(self.pitchers), _READER_GROWTH * hidden
        self.readers = nn.ModuleList(_reader(units, outputs) for _ in range(READERS))
        self.register_buffer("relevance", torch.ones(STEPS))
        self.register_buffer("weights", torch.zeros(outputs, STEPS * KINEMATICS_WIDTH))
        self.register_buffer("biases", torch.zeros(outputs))
        self.register_buffer("aligned_share", torch.tensor(0.75))
        # The outputs that the task's own loss reads.
        is_speed = blueprint.task.form is Form.REGRESSION
        self.scored = range(outputs)[-SPEED_BINS:] if is_speed else range(blueprint.classes)
        if self.pitchers:
            self.own_linear = OwnLinear(self.pitchers, _STEPS_READ, len(self.scored))
            sizes = [hidden] * MEMBERS + [units] * READERS
            self.own_outputs = nn.ModuleList(OwnOutputs(self.pitchers, n, outputs) for n in sizes)
        # The weights of a run that counts time in frames have no such member.
        has_types = is_speed and blueprint.fps
        self.by_type = SpeedByType(max(self.pitchers, 1), _STEPS_READ) if has_types else None
        return members

    def fit_directly(self, training: Iterable[Batch]) -> None:
        bodies, answers = [], []
        for batch in training:
            bodies.append(self._bodies(batch.features, batch.mask, batch.pitchers))
            answers.append((batch.targets, batch.hints))
        targets, hints = map(torch.cat, zip(*answers, strict=True))
        self.typical.fit(bodies)

        def loss(logits: Tensor, clips: Tensor | slice) -> Tensor:
            return self.task_loss(self._among_outputs(logits), targets[clips], hints[clips])

        departures = self._all_departures([each.unnamed() for each in bodies])
        weights, biases, self.relevance = fit_linear(
            departures, len(self.scored), partial(loss, clips=slice(None))
        )
        self.weights.copy_(self._among_outputs(weights.T).T)
        self.biases.copy_(self._among_outputs(biases))
        pitchers = torch.cat([each.pitchers for each in bodies])
        if self.pitchers:
            departures = self._all_departures(bodies)
            self.relevance = self.own_linear.fit(departures, pitchers, loss)
        if self.by_type:
            shares = type_shares(hints), self.speed_shares(hints)
            self.by_type.fit(departures, self._as_named(pitchers), *shares)

    def _as_named(self, pitchers: Tensor) -> Tensor:
        """Where no pitchers are told apart, every clip counts as one man's."""
        return pitchers if self.pitchers else torch.ones_like(pitchers)

    def _all_departures(self, batches: Sequence[Bodies]) -> Tensor:
        return torch.cat([self.typical.departures(b, self.typical.starts(b)) for b in batches])

    def _among_outputs(self, scored: Tensor) -> Tensor:
        return functional.pad(scored, (self.scored.start, sum(self.sizes) - self.scored.stop))

    @torch.no_grad()
    def weigh_members(self, validation: Iterable[Batch]) -> None:
        """Each share counts by how likely it makes these clips, so a few clips cannot swing it."""
        shares = torch.linspace(0, 1, _SHARES_TRIED, device=self.weights.device)
        # The prior leans to the aligned side, which carried over to new games better.
        losses = -2 * shares.log()
        for batch in validation:
            convolved, aligned = self._both_sides(batch.features, batch.mask, batch.pitchers)
            blends = (self._blend(convolved, aligned, share, batch.pitchers) for share in shares)
            each = [self.task_loss(logits, batch.targets, batch.hints) for logits in blends]
            losses += torch.stack(each) * len(batch.mask)
        self.aligned_share = (-losses).softmax(0) @ shares

    def member_logits(self, features: Tensor, mask: Tensor, pitchers: Tensor) -> list[Tensor]:
        if self.training and self.pitchers:
            pitchers = pitchers * (torch.rand(len(mask), device=mask.device) >= _UNNAMED_SHARE)
        convolved = super().member_logits(features, mask, pitchers)
        return convolved + self._reader_logits(self._departures(features, mask, pitchers), pitchers)

    def convolve(self, number: int, values: Tensor, mask: Tensor, pitchers: Tensor) -> Tensor:
        member = self.head[number]
        assert isinstance(member, DilatedPool)
        return self._last_layer(number, member.classify, member.pooled(values, mask), pitchers)

    def _last_layer(
        self, number: int, layers: nn.Module, values: Tensor, pitchers: Tensor
    ) -> Tensor:
        """Runs a member's `layers`, with the pitcher's own last one beside the common one."""
        *first, last = layers.children()
        for layer in first:
            values = layer(values)
        if not self.pitchers:
            return last(values)
        usual = self._among_outputs(self.own_linear.usual[pitchers])
        return last(values) + self.own_outputs[number](values, pitchers) + usual

    def logits(self, features: Tensor, mask: Tensor, pitchers: Tensor) -> Tensor:
        return self._blend(
            *self._both_sides(features, mask, pitchers), self.aligned_share, pitchers
        )

    def _blend(self, convolved: Tensor, aligned: Tensor, share: Tensor, pitchers: Tensor) -> Tensor:
        logits = convolved.lerp(aligned, share)
        if not self.by_type:
            return logits
        own, of_type, of_speed = logits.split(self.sizes, dim=1)
        of_speed = self.by_type(of_speed, of_type, self._as_named(pitchers))
        return torch.cat([own, of_type, of_speed], dim=1)

    def _both_sides(
        self, features: Tensor, mask: Tensor, pitchers: Tensor
    ) -> tuple[Tensor, Tensor]:
        convolved = torch.stack(super().member_logits(features, mask, pitchers)).mean(0)
        departures = self._departures(features, mask, pitchers)
        linear = functional.linear(departures.flatten(1), self.weights, self.biases)
        if self.pitchers:
            own = self._among_outputs(self.own_linear(departures, pitchers))
            linear = torch.where(pitchers[:, None] > 0, own, linear)
        if self.by_type:
            of_type = self.by_type.linear(departures, self._as_named(pitchers))
            linear += functional.pad(of_type, (self.sizes[0], SPEED_BINS))
        readers = torch.stack(self._reader_logits(departures, pitchers)).mean(0)
        return convolved, (linear + readers) / 2

    def _bodies(self, features: Tensor, mask: Tensor, pitchers: Tensor) -> Bodies:
        return Bodies.of(features, mask, pitchers, self.fps)

    def _departures(self, features: Tensor, mask: Tensor, pitchers: Tensor) -> Tensor:
        bodies = self._bodies(features, mask, pitchers)
        starts = self.typical.starts(bodies)
        if self.training:
            bodies = replace(bodies, joints=shaken(bodies.joints, _SKEW, _JOINT_OFFSET))
            starts = starts + _JITTER_STEPS * torch.randn_like(starts)
        return self.typical.departures(bodies, starts)

    def _reader_logits(self, departures: Tensor, pitchers: Tensor) -> list[Tensor]:
        steps = most_relevant(self.relevance, _STEPS_READ)
        read = (departures[:, steps] * self.relevance[steps, None].sqrt()).flatten(1)
        return [
            self._last_layer(number, reader, read, pitchers)
            for number, reader in enumerate(self.readers, MEMBERS)
        ]


def _reader(units: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Dropout(_READER_DROPOUT),
        nn.Linear(_STEPS_READ * KINEMATICS_WIDTH, units),
        nn.GELU(),
        nn.Dropout(_READER_DROPOUT),
        nn.Linear(units, outputs),
    )
