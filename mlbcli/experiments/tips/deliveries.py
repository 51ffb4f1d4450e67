"""One pitcher's deliveries on one clock, which runs from the top of the leg lift."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from mlbcli.core.names import Until
from mlbcli.core.records import Clip
from mlbcli.models.heads.kinematics import STEPS_A_SECOND, body_joints, kinematics, steps_seen
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.video.pose.moments import find_moment
from mlbcli.video.pose.rates import skeletons_at
from mlbcli.video.pose.skeleton import HIPS, Skeletons

# The clock starts this long before the lift, when he is set or starts his windup.
_BEFORE_LIFT_S = 2.0
_LONGEST_TO_RELEASE_S = 1.25
# The way from shoulder to ankle is this share of a man's height.
_BODY_UNIT = 0.78


@dataclass(frozen=True)
class Deliveries:
    """The arrays are clips x steps x ..., and NaN where he was not seen or is hidden."""

    clips: list[Clip]
    times_s: Floats
    # Each joint's place across and down from the hips, as a share of his height.
    places: Floats
    kinematics: Floats

    @classmethod
    def of(cls, poses: Iterable[tuple[Clip, Skeletons, float]], until: Until) -> Self:
        """From each clip's skeletons and their rate. Those that lack the moment are left out."""
        end_s = 0 if until is Until.LIFT else _LONGEST_TO_RELEASE_S
        steps = np.arange(-round(_BEFORE_LIFT_S * STEPS_A_SECOND), round(end_s * STEPS_A_SECOND))
        times_s, clips, places, motions = steps / STEPS_A_SECOND, [], [], []
        for clip, features, fps in poses:
            lift, shown = (find_moment(features, fps, each) for each in (Until.LIFT, until))
            if not lift or not shown:
                continue
            frames = (lift + times_s * fps).round(6)
            is_shown = (frames >= 0) & (frames <= shown - 1)
            sampled = skeletons_at(features[:shown], frames) * is_shown[:, None]
            batch = torch.from_numpy(sampled)[None]
            seen = steps_seen(batch, torch.from_numpy(is_shown)[None])
            if seen.any():
                joints = body_joints(batch, seen)
                from_hips = (joints - joints[:, :, HIPS].mean(2, keepdim=True)) * _BODY_UNIT
                clips.append(clip)
                places.append(from_hips[0].masked_fill(~seen[0, :, None, None], torch.nan))
                motions.append(kinematics(joints)[0].masked_fill(~seen[0, :, None], torch.nan))
        return cls(clips, times_s, np.array(places, float), np.array(motions, float))
