"""The frames around a release, with the camera's motion and any repeats taken out."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from mlbcli.video.media.pictures import Pixels
from mlbcli.video.pitching.camera import Affine, camera_motion
from mlbcli.video.pitching.delivery import Floats
from mlbcli.video.pitching.footage import Frame
from mlbcli.video.pitching.spots import Spots, around, find_spots, view_of

# The camera's motion is measured at this height.
_SIDE = 360
# Against the usual change from frame to frame, less than the first is a repeated frame, and more
# than the second is a cut, even to the same camera.
_REPEAT, _CUT = 0.2, 3.5
# A pixel has changed if it did so by more levels than compression explains.
_NOISE = 12


def spots_around(
    frames: Sequence[Frame], release_s: float, hand: Floats, height: float, tempo: float
) -> Spots | None:
    """`hand` and `height` are the pitcher's, in a picture's pixels."""
    middle = min(range(len(frames)), key=lambda place: abs(frames[place].time_s - release_s))
    reference, to_reference = frames[middle].levels(_SIDE), around(hand, height)

    def to_picture(frame: Frame) -> Affine | None:
        if (motion := camera_motion(reference, frame.levels(_SIDE))) is None:
            return None
        motion[:, 2] *= frame.size[1] / _SIDE
        return np.asarray(motion @ np.vstack([to_reference, [0, 0, 1]]))

    placed = [(frame, place) for frame in frames if (place := to_picture(frame)) is not None]
    if len(placed) < 6:
        return None
    times_s = np.array([frame.time_s for frame, _ in placed])
    views = [view_of(frame.picture(), place) for frame, place in placed]
    kept = _of_one_take(views, int(np.abs(times_s - release_s).argmin()))
    if len(kept) < 6:
        return None
    places = [placed[each][1] for each in kept]
    return find_spots(times_s[kept], places, frames[0].size, [views[each] for each in kept], tempo)


def _of_one_take(views: list[Pixels], middle: int) -> list[int]:
    """The new frames between the cuts on either side of the middle one."""
    changes = np.array([(cv2.absdiff(a, b) > _NOISE).mean() for a, b in pairwise(views)])
    usual = np.percentile(changes, 80)
    takes = np.concatenate([[0], np.cumsum(changes > _CUT * usual)])
    is_new = np.concatenate([[True], changes > _REPEAT * usual])
    kept: list[int] = np.flatnonzero((takes == takes[middle]) & is_new).tolist()
    return kept
