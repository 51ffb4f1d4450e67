"""Whether skeletons have a human shape, and which way up they stand."""

import math

import numpy as np
from numpy.typing import NDArray

from mlbcli.video.pose.skeleton import (
    ANKLES,
    HIPS,
    JOINTS,
    KNEES,
    PARENTS,
    Skeletons,
    is_seen,
    mass_centres,
)
from mlbcli.video.pose.tracking import sizes

# Pairs of joints, and their distance in trunk lengths when neither is nearer to the camera.
_LONG_BONES = {
    **dict.fromkeys([(2, 3), (5, 6)], 0.55),  # Upper arms
    **dict.fromkeys([(3, 4), (6, 7)], 0.45),  # Forearms
    **dict.fromkeys([(2, 8), (5, 11)], 1.0),  # The trunk's sides
    **dict.fromkeys([(8, 9), (9, 10), (11, 12), (12, 13)], 0.8),  # Thighs and shins
}
_BONES = _LONG_BONES | {
    (0, 1): 0.5,  # Nose to neck
    (8, 11): 0.45,  # Hip to hip
    **dict.fromkeys([(1, 2), (1, 5)], 0.4),  # Neck to shoulders
    **dict.fromkeys([(0, 14), (0, 15)], 0.15),  # Nose to eyes
    **dict.fromkeys([(14, 16), (15, 17)], 0.2),  # Eyes to ears
}
# With fewer than this many long bones, a skeleton's size is too uncertain to judge it by.
_FEWEST_LONG_BONES = 6
# Real clips reach a stretch of 1.33, and with BODY_25B or H36M taken for the default, start at 3.8.
# The limit leaves room for other builds, views and pose models.
MOST_STRETCH = 2.0
# People lie on their side or head if they lean by more degrees than this. Real clips reach 40.
MOST_LEAN_DEGREES = 60
# Axes look swapped if a frame has over this many people, each within these body sizes of the next.
_FEWEST_FOR_A_CROWD, _SAME_PERSON_SIZES = 5, 0.15


def stretch(skeletons: Skeletons) -> float:
    """How many times too long the worst bone of the median skeleton is; 0 if none can be judged.

    A view can shorten any bone but lengthen none, so short bones prove nothing.
    """
    bones, is_whole = _between(skeletons, list(_BONES))
    ratios = np.where(is_whole, np.linalg.norm(bones, axis=-1) / list(_BONES.values()), np.nan)
    ratios = ratios[(ratios[:, : len(_LONG_BONES)] > 0).sum(axis=1) >= _FEWEST_LONG_BONES]
    if not len(ratios):
        return 0
    trunks = np.nanmedian(ratios[:, : len(_LONG_BONES)], axis=1)
    return float(np.median(np.nanmax(ratios, axis=1) / trunks))


def lean_degrees(skeletons: Skeletons) -> float:
    """Clockwise from upright, of all legs and trunks together; 0 if none is seen."""
    pairs = [(joint, PARENTS[joint]) for joint in (*HIPS, *KNEES, *ANKLES)]
    bones, is_whole = _between(skeletons, pairs)
    across, down = bones[is_whole].sum(axis=0)
    return math.degrees(math.atan2(across, -down)) if across or down else 0


def has_people_first(skeletons: Skeletons) -> bool:
    """Then it would be a few frames of a crowd, in which each person overlaps the next."""
    frames, people = skeletons.shape[:2]
    is_there = is_seen(skeletons).sum(axis=-1) > 0
    both = is_there[:, :-1] & is_there[:, 1:]
    if people <= max(frames, _FEWEST_FOR_A_CROWD) or not both.any():
        return False
    apart = np.linalg.norm(np.diff(mass_centres(skeletons), axis=1)[both], axis=-1)
    return bool(np.median(apart / sizes(skeletons[:, 1:][both])) < _SAME_PERSON_SIZES)


def _between(
    skeletons: Skeletons, pairs: list[tuple[int, int]]
) -> tuple[Skeletons, NDArray[np.bool_]]:
    """The vector from each pair's first joint to its second, and whether both are seen."""
    starts, ends = (skeletons.reshape(-1, JOINTS, 3)[:, joints] for joints in np.transpose(pairs))
    return (ends - starts)[..., :2], is_seen(starts) & is_seen(ends)
