"""One man's skeleton from frame to frame: each estimate says where to look for the next."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np

from mlbcli.video.pose.estimates import Estimate, Estimator, Picture, Region

# A man who is not found is looked for in the same place for this long, and then given up: whoever
# stands there later may be someone else.
PATIENCE_S = 0.5
# In the sides of his region: how far his hips may seem to jump, and how fast they may move. Any
# more means that the model has slid onto someone else.
_MOST_JUMP, _FASTEST = 0.2, 1.0
# How many times larger or smaller than usual his region may seem.
_MOST_GROWTH = 1.5
# Feet or hips that rise by this many sides of his region are those of someone beyond him.
_MOST_RISE = 0.22
# His usual size and place take this long to follow a zoom, a tilt or his steps.
_FOLLOWS_S = 1.0
# A pitcher ends his throw bent double, to either side. These are in radians.
_TILTS = (0, -0.8, 0.8)


def _side(region: Region) -> float:
    return max(region.width, region.height)


def follow(
    frames: Iterable[tuple[float, Picture]], region: Region, estimate: Estimator
) -> Iterator[tuple[float, Estimate]]:
    """The times at which he is found. They may run backwards; he is in `region` at the first."""
    size, usual_rows, seen_s = _side(region), None, None
    tilts = cycle(_TILTS)
    for time_s, picture in frames:
        apart_s = 0 if seen_s is None else abs(time_s - seen_s)
        seen_s = time_s if seen_s is None else seen_s
        if apart_s > PATIENCE_S:
            return
        reach = (_MOST_JUMP + _FASTEST * apart_s) * size
        for place in _places(region, size, tilts):
            (found,) = estimate(picture, [place])
            if not (found and _may_be(found.region, region, size, reach)):
                continue
            feet = found.keypoints[found.keypoints[:, 2] > 0, 1].max(initial=0)
            rows = np.array([feet, found.region.y])
            usual_rows = rows if usual_rows is None else usual_rows
            if (usual_rows - rows < _MOST_RISE * size).all():
                share = min(apart_s / _FOLLOWS_S, 1)
                size += (_side(found.region) - size) * share
                usual_rows += (rows - usual_rows) * share
                region, seen_s = found.region, time_s
                yield time_s, found
                break


def _places(region: Region, size: float, tilts: Iterator[float]) -> Iterator[Region]:
    """The model's own framing, and for when that has gone astray, the next of some others."""
    yield region
    yield replace(region, width=size, height=size, tilt=next(tilts))


def _may_be(found: Region, last: Region, size: float, reach: float) -> bool:
    is_near = math.hypot(found.x - last.x, found.y - last.y) < reach
    return is_near and size / _MOST_GROWTH < _side(found) < size * _MOST_GROWTH
