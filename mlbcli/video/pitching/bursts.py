"""Where and when something of a person's shape moves hard.

A delivery is the most violent thing in its part of the picture, and peaks at release. This costs
next to nothing to find, so the pose model need look nowhere else.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from mlbcli.video.media.pictures import Pixels
from mlbcli.video.pitching.camera import camera_motion, moved_back

# The time between the frames that are compared.
STEP_S = 0.1
# A burst's box is one of these shares of the frame's height, and half as wide.
_HEIGHTS = (0.145, 0.21, 0.3, 0.42, 0.6)
# A change counts from the first level, and in full from the second.
_NOISE, _CHANGE = 8, 32
# A box is compared with one this much wider and taller, so that a restless crowd makes no burst.
_SURROUND = 1.8, 1.45
# Motion is averaged over this many steps: about the time from foot strike to follow-through.
_STEPS_AVERAGED = 5
# The share of a box that must move. Nearly all real deliveries gave from the second to 0.5.
_LEAST_STRENGTH, _USUAL_STRENGTH = 0.28, 0.33
# A burst is passed over if this many larger ones are within this time. Runners and the batter may
# outdo the pitcher, but in real clips never more than two of them did.
_MOST_RIVALS, _RIVAL_S = 4, 0.5
# In frame heights a second. A camera that moves faster is following a play.
_FASTEST_PAN = 0.35
# Bursts are one if they are this near in time, and their centres are this many heights apart.
_SAME_TIME_S, _SAME_PLACE = 0.35, 0.4

Activity = NDArray[np.float32]


@dataclass(frozen=True)
class Burst:
    """The centre and the height are in frame heights."""

    time_s: float
    x: float
    y: float
    height: float
    strength: float
    # Whether it is as strong as a delivery's, and among the largest at its time.
    stands_out: bool = False

    @property
    def is_in_the_frame(self) -> bool:
        """Whether there is room for a head above it, and for feet below."""
        return 0.7 * self.height < self.y < 1 - 0.7 * self.height

    def is_near(self, other: "Burst") -> bool:
        apart = np.hypot(self.x - other.x, (self.y - other.y) / 2)
        is_near = apart < _SAME_PLACE * max(self.height, other.height)
        return bool(is_near and abs(self.time_s - other.time_s) < _SAME_TIME_S)


def activity(first: Pixels, second: Pixels, apart_s: float) -> Activity:
    """For each height and place, how much more moves in a box there than around it."""
    motion = camera_motion(*(np.ascontiguousarray(each[..., 1]) for each in (first, second)))
    size = np.array(first.shape[1::-1])
    if motion is None or _pan(motion, size) > _FASTEST_PAN * len(first) * apart_s:
        return np.zeros((len(_HEIGHTS), *size[::-1] // 2), np.float32)
    # A red shirt is as bright as grass, so each colour counts by itself.
    changes = cv2.absdiff(first, moved_back(second, motion)).astype(np.float32)
    change = changes @ np.full(3, 1 / 3, np.float32)
    moving = ((change - _NOISE) / (_CHANGE - _NOISE)).clip(0, 1)
    moving = cv2.resize(moving, (size // 2).tolist(), interpolation=cv2.INTER_AREA)

    def mean(width: float, height: float) -> Activity:
        box = int(width * len(moving)) | 1, int(height * len(moving)) | 1
        return np.asarray(cv2.blur(moving, box, borderType=cv2.BORDER_CONSTANT), np.float32)

    wider, taller = _SURROUND
    return np.array(
        [1.45 * mean(h / 2, h) - 1.15 * mean(h / 2 * wider, h * taller) for h in _HEIGHTS]
    )


def _pan(motion: NDArray[np.float64], size: NDArray[np.int_]) -> float:
    return float(np.linalg.norm(motion @ [*size / 2, 1] - size / 2))


def find_bursts(steps: Sequence[tuple[float, Activity]]) -> list[Burst]:
    """The peaks of one shot's activity, with the most motion first."""
    from scipy.ndimage import maximum_filter, uniform_filter1d

    if len(steps) < _STEPS_AVERAGED - 1:
        return []
    times_s, activities = zip(*steps, strict=True)
    # A shot may begin or end close to the release.
    smooth = uniform_filter1d(np.array(activities), _STEPS_AVERAGED, axis=0, mode="reflect")
    # Of boxes that are equally full, the larger holds more of the person.
    weighted = smooth * np.sqrt(_HEIGHTS, dtype=np.float32)[:, None, None]
    best, heights = weighted.max(axis=1), weighted.argmax(axis=1)
    rows, bursts = best.shape[1], list[Burst]()
    peaks = np.argwhere((best == maximum_filter(best, (5, 5, 5))) & (best > 0.05)).tolist()
    for step, row, column in sorted(peaks, key=lambda peak: -best[tuple(peak)]):
        size = heights[step, row, column]
        place = (column + 0.5) / rows, (row + 0.5) / rows
        burst = Burst(times_s[step], *place, _HEIGHTS[size], float(smooth[step, size, row, column]))
        if burst.strength >= _LEAST_STRENGTH and not any(map(burst.is_near, bursts)):
            bursts.append(burst)
    rivals = [
        sum(abs(rival.time_s - burst.time_s) < _RIVAL_S for rival in bursts[:rank])
        for rank, burst in enumerate(bursts)
    ]
    return [
        replace(burst, stands_out=count < 2 and burst.strength > _USUAL_STRENGTH)
        for burst, count in zip(bursts, rivals, strict=True)
        if count < _MOST_RIVALS and burst.is_in_the_frame
    ]
