"""The typical delivery of the training clips, and how one pitch departs from it.

A pitcher repeats himself so closely that most of what differs between two clips is where their
frames happen to fall. What tells a pitch's type shows only once clips are aligned to a fraction of
a frame. Times here are in steps of 1/12 s, whatever the skeletons' rate.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from mlbcli.models.heads.kinematics import (
    KINEMATICS_WIDTH,
    STEPS_A_SECOND,
    body_joints,
    kinematics,
    steps_seen,
)
from mlbcli.video.pose.skeleton import HIPS, KNEES, MIRRORED, NECK

# The typical delivery lasts 8 s, of which 2 s precede the top of the leg lift.
STEPS, BEFORE_LIFT = round(8 * STEPS_A_SECOND), round(2 * STEPS_A_SECOND)
_PHASES_A_STEP = 4
_PHASES = STEPS * _PHASES_A_STEP
_RIGHT, _LEFT = [2, 3, 4, 8, 9, 10], [5, 6, 7, 11, 12, 13]
_HEIGHTS = 2 * len(_RIGHT) + 2
_ALIGNING_ROUNDS = 3
# A clip is mirrored if its leans agree with the typical ones by less than this cosine.
_OTHER_HAND = -0.2
# A moment that less than this share of the clips show is not described.
_LEAST_COVERAGE = 0.25
# This is added to every spread, so that a joint that stands still cannot turn noise into a signal.
_LEAST_SPREAD = 0.003
# Medians over more clips than this would cost memory and hardly change.
_MOST_CLIPS, _BATCH = 1024, 32
# In a pitcher's own delivery, the common one counts as this many of his clips. Pitchers differ far
# more than one man's pitches do, so a few clips settle his path. A spread needs more of them.
_COMMON_PATH_CLIPS, _COMMON_SPREAD_CLIPS = 1, 5


@dataclass(frozen=True)
class Bodies:
    """Batch x frames x joints x 2 in body units, and the frames in which the pitcher was seen."""

    joints: Tensor
    seen: Tensor
    # Each clip's pitcher, by number. Those of number 0 have the common delivery.
    pitchers: Tensor
    fps: float

    @classmethod
    def of(
        cls,
        features: Tensor,
        mask: Tensor,
        pitchers: Tensor | None = None,
        fps: float = STEPS_A_SECOND,
    ) -> "Bodies":
        if pitchers is None:
            pitchers = mask.new_zeros(len(mask), dtype=torch.long)
        return cls(body_joints(features.float(), mask), steps_seen(features, mask), pitchers, fps)

    @property
    def frames_a_step(self) -> float:
        return self.fps / STEPS_A_SECOND

    def unnamed(self) -> "Bodies":
        return replace(self, pitchers=torch.zeros_like(self.pitchers))

    def where_seen(self, values: Tensor) -> Tensor:
        return values.masked_fill(~self.seen[..., None], torch.nan)

    def at_steps(self, values: Tensor, steps: Tensor) -> Tensor:
        """Each frame's values at these times. They are NaN where the pitcher was not seen."""
        return _between(self.where_seen(values), steps * self.frames_a_step)

    def kinematics(self) -> Tensor:
        return self.where_seen(kinematics(self.joints, self.fps))

    def mirrored(self, which: Tensor) -> "Bodies":
        other = self.joints[:, :, MIRRORED] * self.joints.new_tensor([-1, 1])
        return replace(self, joints=torch.where(which.view(-1, 1, 1, 1), other, self.joints))


class TypicalDelivery(nn.Module):
    """The common delivery and then each pitcher's own, one after another in each buffer.

    For each, `leans` has a row a step, and the others one a phase, or quarter step. NaN is unknown.
    """

    heights: Tensor
    leans: Tensor
    centres: Tensor
    spreads: Tensor

    def __init__(self, pitchers: int = 0) -> None:
        super().__init__()
        self.count = count = pitchers + 1
        self.register_buffer("heights", torch.zeros(count * _PHASES, _HEIGHTS))
        self.register_buffer("leans", torch.zeros(count * STEPS, len(_RIGHT)))
        self.register_buffer("centres", torch.zeros(count * _PHASES, KINEMATICS_WIDTH))
        self.register_buffer("spreads", torch.ones(count * _PHASES, KINEMATICS_WIDTH))

    def _each(self, buffer: Tensor) -> Tensor:
        return buffer.unflatten(0, (self.count, -1))

    def fit(self, batches: Sequence[Bodies]) -> None:
        common = [each.unnamed() for each in _sample(batches, None)]
        starts = self._fit_heights(0, common, [_top_of_lift(b) - BEFORE_LIFT for b in common])
        self._fit_leans(common, starts)
        self._fit_centres(0, list(map(self.same_handed, common, starts)), starts)
        for buffer in map(self._each, self.buffers()):
            buffer[1:] = buffer[:1]
        for pitcher in range(1, self.count):
            if own := list(_sample(batches, pitcher)):
                starts = self._fit_heights(pitcher, own, list(map(self.starts, own)))
                own = list(map(self.same_handed, own, starts))
                self._fit_own_leans(pitcher, own, starts)
                self._fit_centres(pitcher, list(map(self.same_handed, own, starts)), starts)

    def _store(
        self, buffer: Tensor, pitcher: int, values: Tensor, least_coverage: float, common_clips: int
    ) -> None:
        """The median of these clips. A pitcher's own is drawn towards the common one."""
        # On a GPU, `nanmedian` breaks ties at random, but only in its indices.
        median, clips = values.nanmedian(0).values, values.isfinite().sum(0)
        median.masked_fill_(clips < least_coverage * len(values), torch.nan)
        if pitcher:
            common = self._each(buffer)[0]
            drawn = common.lerp(median, clips / (clips + common_clips))
            median = torch.where(drawn.isfinite(), drawn, median.fmin(common))
        self._each(buffer)[pitcher] = median

    def _fit_heights(
        self, pitcher: int, batches: Sequence[Bodies], starts: list[Tensor]
    ) -> list[Tensor]:
        """Take medians and align to them, in turn."""
        for _ in range(_ALIGNING_ROUNDS):
            heights = [
                bodies.at_steps(_heights(bodies.joints), _phase_times(start))
                for bodies, start in zip(batches, starts, strict=True)
            ]
            self._store(
                self.heights, pitcher, torch.cat(heights), _LEAST_COVERAGE, _COMMON_PATH_CLIPS
            )
            starts = [self.starts(bodies) for bodies in batches]
        return starts

    def _fit_leans(self, batches: Sequence[Bodies], starts: list[Tensor]) -> None:
        """The leading singular vector does not cancel out where both hands are as common."""
        leans = torch.cat(list(map(_leans, batches, starts))).flatten(1)
        leading = torch.linalg.svd(leans.cpu(), full_matrices=False).Vh[0].to(leans.device)
        is_commoner_hand = (leans @ leading).median() >= 0
        self._each(self.leans)[0] = torch.where(is_commoner_hand, leading, -leading).view(STEPS, -1)

    def _fit_own_leans(self, pitcher: int, batches: Sequence[Bodies], starts: list[Tensor]) -> None:
        """Most of his clips now have the commoner hand, and these leans will turn the rest."""
        leans = torch.cat(list(map(_leans, batches, starts)))
        self._each(self.leans)[pitcher] = leans.mean(0)

    def _fit_centres(self, pitcher: int, batches: Sequence[Bodies], starts: list[Tensor]) -> None:
        """From real frames alone, as interpolating would round off the throwing arm's path."""
        moments = [_phase_times(start) * batches[0].frames_a_step for start in starts]
        nearest = [
            _at(bodies.kinematics(), frames.round())
            for bodies, frames in zip(batches, moments, strict=True)
        ]
        values = torch.cat(nearest)
        misses = torch.cat([(frames - frames.round()).abs() for frames in moments])
        values[misses > misses.median(0).values] = torch.nan
        self._store(self.centres, pitcher, values, _LEAST_COVERAGE / 2, _COMMON_PATH_CLIPS)
        values.sub_(self._each(self.centres)[pitcher]).abs_().mul_(2).add_(_LEAST_SPREAD)
        self._store(self.spreads, pitcher, values, 0, _COMMON_SPREAD_CLIPS)

    def starts(self, bodies: Bodies) -> Tensor:
        """Batch x 1: where in each clip the first phase lies, in fractions of a step."""
        heights, typical = _heights_by_step(bodies), self._each(self.heights)[bodies.pitchers]
        is_described = typical[:, None, :, 0].isfinite()
        apart = torch.cdist(heights.nan_to_num(), typical.nan_to_num(), p=1)
        # Against each frame's usual distance, so that hanging off a clip's end gains nothing.
        described = is_described.sum(2, keepdim=True).clamp(min=1)
        usual = (apart * is_described).sum(2, keepdim=True) / described
        costs = apart.sub_(usual).mul_(heights[..., :1].isfinite() & is_described)
        # Adds up the cost of step t at phase p for the start t - p / 4, over all t.
        by_quarter = costs.flip(2).unflatten(2, (STEPS, _PHASES_A_STEP)).permute(0, 3, 2, 1)
        start_count = costs.shape[1] + STEPS - 1
        totals = functional.fold(by_quarter.flatten(1, 2), (1, start_count), (1, STEPS))
        best = _lowest_point(totals[:, :, 0].transpose(1, 2).flatten(1))
        return (best - (_PHASES - 1)) / _PHASES_A_STEP

    def same_handed(self, bodies: Bodies, starts: Tensor) -> Bodies:
        """Mirrors those who throw with the other hand than most of the training clips."""
        own, typical = _leans(bodies, starts), self._each(self.leans)[bodies.pitchers]
        cosines = functional.cosine_similarity(own.flatten(1), (typical * (own != 0)).flatten(1))
        return bodies.mirrored(cosines < _OTHER_HAND)

    def departures(self, bodies: Bodies, starts: Tensor) -> Tensor:
        """Batch x `STEPS` x kinematics, from -1 to 1. Zero is typical, or unknown."""
        values = self.same_handed(bodies, starts).kinematics()
        times = torch.arange(values.shape[1], device=values.device) / bodies.frames_a_step - starts
        centres, spreads = (
            _between(self._each(each), times * _PHASES_A_STEP, bodies.pitchers)
            for each in (self.centres, self.spreads)
        )
        of_frames = ((values - centres) / spreads).tanh().nan_to_num()
        # A step is the mean of the frames around it, the nearer counting for more.
        reach = max(1, 1 / bodies.frames_a_step)
        apart = times[:, None] - torch.arange(STEPS, device=values.device)[:, None]
        shares = (1 - apart.abs_() / reach).clamp_(min=0)
        return shares @ of_frames / (reach * bodies.frames_a_step)


def _sample(batches: Sequence[Bodies], pitcher: int | None) -> Iterator[Bodies]:
    """Evenly spread clips of one pitcher, or of all, in batches of their own."""
    clips = [
        (bodies.joints[row], bodies.seen[row], bodies.pitchers[row])
        for bodies in batches
        for row, number in enumerate(bodies.pitchers.tolist())
        if pitcher in (None, number)
    ]
    clips = clips[:: max(1, math.ceil(len(clips) / _MOST_CLIPS))]
    for first in range(0, len(clips), _BATCH):
        joints, seen, pitchers = map(list, zip(*clips[first : first + _BATCH], strict=True))
        padded = pad_sequence(joints, batch_first=True), pad_sequence(seen, batch_first=True)
        yield Bodies(*padded, torch.stack(pitchers), batches[0].fps)


def _phase_times(starts: Tensor) -> Tensor:
    return starts + torch.arange(_PHASES, device=starts.device) / _PHASES_A_STEP


def _heights(joints: Tensor) -> Tensor:
    """The higher and lower of each pair of joints, the neck and the hips.

    These hardly change with the camera's angle, the pitcher's hand or a swap of left and right.
    """
    hips = joints[:, :, HIPS, 1].mean(2, keepdim=True)
    right, left, neck = (joints[:, :, each, 1] - hips for each in (_RIGHT, _LEFT, [NECK]))
    return torch.cat([right.minimum(left), right.maximum(left), neck, hips], dim=2)


def _every_step(bodies: Bodies) -> Tensor:
    count = int((bodies.seen.shape[1] - 1) / bodies.frames_a_step) + 1
    return torch.arange(count, device=bodies.seen.device).expand(len(bodies.seen), -1)


def _heights_by_step(bodies: Bodies) -> Tensor:
    return bodies.at_steps(_heights(bodies.joints), _every_step(bodies))


def _leans(bodies: Bodies, starts: Tensor) -> Tensor:
    """Batch x `STEPS` x pairs of joints: how far each pair's middle is to the right of the neck."""
    across = bodies.joints[..., 0]
    middles = (across[:, :, _RIGHT] + across[:, :, _LEFT]) / 2 - across[:, :, [NECK]]
    return bodies.at_steps(middles, starts + torch.arange(STEPS, device=starts.device)).nan_to_num()


def _top_of_lift(bodies: Bodies) -> Tensor:
    higher, lower = bodies.at_steps(bodies.joints[:, :, KNEES, 1], _every_step(bodies)).aminmax(
        dim=2
    )
    lift = functional.avg_pool1d((lower - 2 * higher).nan_to_num()[:, None], 5, 1, 2)[:, 0]
    return lift.masked_fill(higher.isnan(), -torch.inf).argmax(1, keepdim=True).float()


def _at(values: Tensor, places: Tensor, rows: Tensor | None = None) -> Tensor:
    """For each clip, its row of `values` at its own places, and NaN beyond the ends."""
    rows = torch.arange(len(values), device=values.device) if rows is None else rows
    inside = places.long().clamp(0, values.shape[1] - 1)
    return values[rows[:, None], inside].masked_fill_((inside != places)[..., None], torch.nan)


def _between(values: Tensor, places: Tensor, rows: Tensor | None = None) -> Tensor:
    before, after = (_at(values, whole, rows) for whole in (places.floor(), places.ceil()))
    return before.lerp_(after, (places - places.floor())[..., None])


def _lowest_point(curves: Tensor) -> Tensor:
    """Of the parabola through each row's least value and its two neighbours."""
    place = curves.argmin(1, keepdim=True)
    around = place + torch.arange(3, device=curves.device)
    before, least, after = functional.pad(curves, (1, 1)).gather(1, around).split(1, dim=1)
    offset = (before - after) / (2 * (before + after - 2 * least)).clamp(min=1e-6)
    return place + offset.clamp(-0.5, 0.5)
