"""The typical delivery of the training clips, and how one pitch departs from it.

A pitcher repeats himself so closely that most of what differs between two clips is where their
frames happen to fall. What tells a pitch's type shows only once clips are aligned to a fraction of
a frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlbcli.models.heads.kinematics import KINEMATICS_WIDTH, kinematics
from mlbcli.models.heads.masking import take_steps
from mlbcli.video.pose.skeleton import HIPS, KNEES, MIRRORED, NECK

# The typical delivery lasts this many steps, of which this many precede the top of the leg lift.
STEPS, _BEFORE_LIFT = 96, 24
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


@dataclass(frozen=True)
class Bodies:
    """Batch x time x joints x 2 in body units, and the steps in which the pitcher was seen."""

    joints: Tensor
    seen: Tensor

    def where_seen(self, values: Tensor) -> Tensor:
        return values.masked_fill(~self.seen[..., None], torch.nan)

    def mirrored(self, which: Tensor) -> "Bodies":
        other = self.joints[:, :, MIRRORED] * self.joints.new_tensor([-1, 1])
        return Bodies(torch.where(which.view(-1, 1, 1, 1), other, self.joints), self.seen)


class TypicalDelivery(nn.Module):
    """`leans` has a row a step, and the others one a phase, or quarter step. NaN is unknown."""

    heights: Tensor
    leans: Tensor
    centres: Tensor
    spreads: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("heights", torch.zeros(_PHASES, _HEIGHTS))
        self.register_buffer("leans", torch.zeros(STEPS, len(_RIGHT)))
        self.register_buffer("centres", torch.zeros(_PHASES, KINEMATICS_WIDTH))
        self.register_buffer("spreads", torch.ones(_PHASES, KINEMATICS_WIDTH))

    def fit(self, batches: Sequence[Bodies]) -> None:
        starts = self._fit_heights(batches)
        self._fit_leans(batches, starts)
        self._fit_centres(list(map(self.same_handed, batches, starts)), starts)

    def _fit_heights(self, batches: Sequence[Bodies]) -> list[Tensor]:
        """Start from each clip's leg lift. Then take medians and align to them, in turn."""
        starts = [_top_of_lift(bodies) - _BEFORE_LIFT for bodies in batches]
        for _ in range(_ALIGNING_ROUNDS):
            heights = [
                _between(bodies.where_seen(_heights(bodies.joints)), _phase_times(start))
                for bodies, start in zip(batches, starts, strict=True)
            ]
            self.heights.copy_(_median(torch.cat(heights), _LEAST_COVERAGE))
            starts = [self.starts(bodies) for bodies in batches]
        return starts

    def _fit_leans(self, batches: Sequence[Bodies], starts: list[Tensor]) -> None:
        """The leading singular vector does not cancel out where both hands are as common."""
        leans = torch.cat(list(map(_leans, batches, starts))).flatten(1)
        leading = torch.linalg.svd(leans.cpu(), full_matrices=False).Vh[0].to(leans.device)
        is_commoner_hand = (leans @ leading).median() >= 0
        self.leans.copy_(torch.where(is_commoner_hand, leading, -leading).view_as(self.leans))

    def _fit_centres(self, batches: Sequence[Bodies], starts: list[Tensor]) -> None:
        """From real frames alone, as interpolating would round off the throwing arm's path."""
        moments = list(map(_phase_times, starts))
        nearest = [
            _at(bodies.where_seen(kinematics(bodies.joints)), times.round())
            for bodies, times in zip(batches, moments, strict=True)
        ]
        values = torch.cat(nearest)
        misses = torch.cat([(times - times.round()).abs() for times in moments])
        values[misses > misses.median(0).values] = torch.nan
        self.centres.copy_(_median(values, _LEAST_COVERAGE / 2))
        self.spreads.copy_(2 * _median((values - self.centres).abs(), 0) + _LEAST_SPREAD)

    def starts(self, bodies: Bodies) -> Tensor:
        """Batch x 1: where in each clip the first phase lies, in fractions of a step."""
        is_described = self.heights[:, 0].isfinite()
        apart = torch.cdist(_heights(bodies.joints), self.heights.nan_to_num()[None], p=1)
        # Against each frame's usual distance, so that hanging off a clip's end gains nothing.
        usual = (apart * is_described).sum(2, keepdim=True) / is_described.sum().clamp(min=1)
        costs = apart.sub_(usual).mul_(bodies.seen[..., None] & is_described)
        # Adds up the cost of frame t at phase p for the start t - p / 4, over all t.
        by_quarter = costs.flip(2).unflatten(2, (STEPS, _PHASES_A_STEP)).permute(0, 3, 2, 1)
        start_count = costs.shape[1] + STEPS - 1
        totals = functional.fold(by_quarter.flatten(1, 2), (1, start_count), (1, STEPS))
        best = _lowest_point(totals[:, :, 0].transpose(1, 2).flatten(1))
        return (best - (_PHASES - 1)) / _PHASES_A_STEP

    def same_handed(self, bodies: Bodies, starts: Tensor) -> Bodies:
        """Mirrors those who throw with the other hand than most of the training clips."""
        own = _leans(bodies, starts)
        cosines = functional.cosine_similarity(own.flatten(1), (self.leans * (own != 0)).flatten(1))
        return bodies.mirrored(cosines < _OTHER_HAND)

    def departures(self, bodies: Bodies, starts: Tensor) -> Tensor:
        """Batch x `STEPS` x kinematics, from -1 to 1. Zero is typical, or unknown."""
        values = bodies.where_seen(kinematics(self.same_handed(bodies, starts).joints))
        frames = torch.arange(values.shape[1], device=values.device)
        phases = ((frames - starts) * _PHASES_A_STEP).view(1, -1)
        centres, spreads = (
            _between(each[None], phases).view_as(values) for each in (self.centres, self.spreads)
        )
        of_frames = ((values - centres) / spreads).tanh().nan_to_num()
        return _between(of_frames, starts + torch.arange(STEPS, device=values.device), outside=0)


def _phase_times(starts: Tensor) -> Tensor:
    return starts + torch.arange(_PHASES, device=starts.device) / _PHASES_A_STEP


def _heights(joints: Tensor) -> Tensor:
    """The higher and lower of each pair of joints, the neck and the hips.

    These hardly change with the camera's angle, the pitcher's hand or a swap of left and right.
    """
    hips = joints[:, :, HIPS, 1].mean(2, keepdim=True)
    right, left, neck = (joints[:, :, each, 1] - hips for each in (_RIGHT, _LEFT, [NECK]))
    return torch.cat([right.minimum(left), right.maximum(left), neck, hips], dim=2)


def _leans(bodies: Bodies, starts: Tensor) -> Tensor:
    """Batch x `STEPS` x pairs of joints: how far each pair's middle is to the right of the neck."""
    across = bodies.joints[..., 0]
    middles = (across[:, :, _RIGHT] + across[:, :, _LEFT]) / 2 - across[:, :, [NECK]]
    times = starts + torch.arange(STEPS, device=starts.device)
    return _between(bodies.where_seen(middles), times).nan_to_num()


def _top_of_lift(bodies: Bodies) -> Tensor:
    higher, lower = bodies.joints[:, :, KNEES, 1].aminmax(dim=2)
    lift = functional.avg_pool1d(((lower - 2 * higher) * bodies.seen)[:, None], 5, 1, 2)[:, 0]
    return lift.masked_fill(~bodies.seen, -torch.inf).argmax(1, keepdim=True).float()


def _at(values: Tensor, steps: Tensor, outside: float = torch.nan) -> Tensor:
    padded = functional.pad(values, (0, 0, 1, 1), value=outside)
    return take_steps(padded, (steps.long() + 1).clamp(0, padded.shape[1] - 1))


def _between(values: Tensor, times: Tensor, outside: float = torch.nan) -> Tensor:
    before, after = (_at(values, steps, outside) for steps in (times.floor(), times.ceil()))
    return before.lerp_(after, (times - times.floor())[..., None])


def _median(values: Tensor, least_coverage: float) -> Tensor:
    """Over clips. On a GPU, `nanmedian` breaks ties at random, but only in its indices."""
    is_rare = values.isfinite().float().mean(0) < least_coverage
    return values.nanmedian(0).values.masked_fill(is_rare, torch.nan)


def _lowest_point(curves: Tensor) -> Tensor:
    """Of the parabola through each row's least value and its two neighbours."""
    place = curves.argmin(1, keepdim=True)
    around = place + torch.arange(3, device=curves.device)
    before, least, after = functional.pad(curves, (1, 1)).gather(1, around).split(1, dim=1)
    offset = (before - after) / (2 * (before + after - 2 * least)).clamp(min=1e-6)
    return place + offset.clamp(-0.5, 0.5)
