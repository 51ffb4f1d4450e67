"""The top of the leg lift and the release, each found without looking past it.

A moment is the first frame that meets a rule, and a rule reads only that frame and earlier ones.
So nothing that happens later can move it. Lengths are shares of the way from shoulder to ankle.
"""

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.names import Until
from mlbcli.video.pose.skeleton import (
    ANKLES,
    JOINTS,
    KNEES,
    LONG_BONES,
    NECK,
    PARENTS,
    WRISTS,
    Skeletons,
    is_seen,
)

Floats = NDArray[np.float64]

# Motion is measured over this long, so that the rules hold at any frame rate.
_LAG_S = 1 / 12
# In a leg lift, one knee is this far above the other.
_LIFTED = 0.12
# The back leg rises as high after a throw. But before a lift he has stood for this long with his
# neck this far above the ground, his hands this near in height, and no foot above its knee.
_STANDING_S, _UPRIGHT, _HANDS_TOGETHER = 0.6, 0.85, 0.45
# The knee is at its top once it has slowed to this share of its fastest rise.
_SLOWED = 0.5
# The throwing hand is this far above the neck only in the last moments before release.
_OVERHEAD = 0.05
# Once the back foot is this far above the front one, the ball has gone. So it has this long
# after the knee began to fall.
_FOLLOWING_THROUGH, _LONGEST_STRIDE_S = 0.2, 1.0
# Far less than any delivery: he is seen for this long, and a knee or hand rises or falls this far.
_BRIEFEST_S, _LEAST_MOTION = 0.5, 0.15


def find_moment(features: Skeletons, fps: float, until: Until) -> int | None:
    """The number of frames before it. None if the clip does not show it."""
    heights = _heights(features.reshape(len(features), JOINTS, 3))
    if (lift := _top_of_lift(heights, fps)) is None:
        return None
    return (lift if until is Until.LIFT else _release(heights, fps, lift)) or None


def stride_s(features: Skeletons, fps: float) -> float | None:
    """From the top of the leg lift to the release, if the clip shows both."""
    lift, release = (find_moment(features, fps, each) for each in (Until.LIFT, Until.RELEASE))
    return (release - lift) / fps if lift and release else None


def may_show_a_delivery(features: Skeletons, fps: float) -> bool:
    skeletons = features.reshape(len(features), JOINTS, 3)
    heights = _heights(skeletons)
    limbs = np.ma.masked_invalid(heights[:, [*KNEES, *WRISTS]] - heights[:, [NECK]])
    is_moving = (np.ma.ptp(limbs, axis=0) >= _LEAST_MOTION).filled(False).any()
    return bool(is_moving and is_seen(skeletons).any(axis=1).sum() >= _BRIEFEST_S * fps)


def _heights(skeletons: Skeletons) -> Floats:
    """Frames x joints, upward. A missed joint stays where it was, and is NaN until it is seen."""
    frames = np.arange(len(skeletons))[:, None]
    last_seen = np.maximum.accumulate(np.where(is_seen(skeletons), frames, -1))
    places = skeletons[last_seen, np.arange(JOINTS), :2].astype(float)
    places[last_seen < 0] = np.nan
    bones = places[:, LONG_BONES] - places[:, np.take(PARENTS, LONG_BONES)]
    lengths = np.linalg.norm(bones, axis=2).sum(axis=1) / 2
    known = np.cumsum(lengths > 0)
    so_far = np.nancumsum(lengths) / np.where(known, known, np.nan)
    heights: Floats = -places[..., 1] / so_far[:, None]
    return heights


def _a_moment_ago(values: Floats, fps: float) -> Floats:
    frames = np.arange(len(values))
    earlier: Floats = np.interp(frames - max(1, _LAG_S * fps), frames, values)
    return earlier


def _first(is_so: NDArray[np.bool_]) -> int | None:
    return int(is_so.argmax()) if is_so.any() else None


def _top_of_lift(heights: Floats, fps: float) -> int | None:
    knees, ankles = heights[:, KNEES], heights[:, ANKLES]
    gap = np.nan_to_num(np.ptp(knees, axis=1))
    before = _a_moment_ago(gap, fps)
    is_bent = heights[:, NECK] - ankles.min(axis=1) < _UPRIGHT
    are_hands_apart = np.ptp(heights[:, WRISTS], axis=1) > _HANDS_TOGETHER
    is_throwing = is_bent | are_hands_apart | (ankles > knees).any(axis=1)
    lately = np.convolve(is_throwing, np.ones(round(_STANDING_S * fps) + 1))[: len(gap)]
    is_lifted = (np.minimum(gap, before) > _LIFTED) & (lately == 0)
    if (lifted := _first(is_lifted)) is None:
        return None
    rise = (gap - before)[lifted:]
    slowed = _first(rise <= _SLOWED * np.maximum.accumulate(rise))
    return None if slowed is None else lifted + slowed


def _release(heights: Floats, fps: float, lift: int) -> int | None:
    """He throws with the arm of the leg that he stands on."""
    back = int(heights[lift, KNEES].argmin())
    after = heights[lift:]
    gap, back_foot = after[:, KNEES[1 - back]] - after[:, KNEES[back]], after[:, ANKLES[back]]
    striding_s = np.logical_or.accumulate(gap < np.maximum.accumulate(gap) / 2).cumsum() / fps
    hand = after[:, WRISTS[back]] - after[:, NECK]
    has_dropped = np.logical_or.accumulate((striding_s > 0) & (hand < 0))
    is_kicking = (striding_s > 0) & (back_foot - after[:, ANKLES[1 - back]] > _FOLLOWING_THROUGH)
    is_over = np.logical_or.accumulate(is_kicking | (striding_s > _LONGEST_STRIDE_S))
    overhead = _first(has_dropped & (hand > _OVERHEAD) & ~is_over)
    return None if overhead is None else lift + overhead
