"""What ends a flight. A bat meets the ball five feet sooner than the mitt would: 9 mph."""

from enum import StrEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from mlbcli.core.timeline import nearest
from mlbcli.video.pitching.arc import Arc
from mlbcli.video.pitching.delivery import Floats
from mlbcli.video.pitching.ends import End
from mlbcli.video.pitching.spots import BALL, HEIGHT, Spots


class Ending(StrEnum):
    MITT = "mitt"
    BAT = "bat"
    BOUNCE = "bounce"


# In this time a swung bat moves by more than its width.
_SWING_S = 0.035
# How much of a bat lies between the ball and the hands, at the least.
_BAT_LENGTH = 0.22 * HEIGHT
# The levels by which a bat stands out along its length. In real clips, bats gave 15 or more.
_LEAST_BAT = 9
# Shortly before and after, less than this share of that is left.
_PASSING = 0.7
# A ball that bounces is followed for this long, as the catcher soon blocks it. It rises at these
# many pixels a second, drifts by up to the next, and keeps this share of its contrast.
_BOUNCE_S = 0.072
_RISES, _DRIFTS = np.linspace(0.7, 3, 24) * HEIGHT, np.linspace(-0.6, 0.6, 13) * HEIGHT
_KEPT = 1 / 3


def ending_of(spots: Spots, arc: Arc, end: End, tempo: float) -> Ending | None:
    """None if something like a bat is there for longer than a swung one would be."""

    def bat_in(frames: list[int]) -> float:
        return max(_bat_at(spots, frame, end.place, tempo) for frame in frames)

    if (then := bat_in([end.frame, min(end.frame + 1, len(spots.times_s) - 1)])) > _LEAST_BAT:
        others_s = spots.times_s[end.frame] + np.array([-1.4, -1, 2]) * _SWING_S * tempo
        return (
            Ending.BAT
            if bat_in(nearest(spots.times_s, others_s).tolist()) < _PASSING * then
            else None
        )
    has_bounced = _bounce_at(spots, arc, end, tempo) > _KEPT * end.contrast
    return Ending.BOUNCE if has_bounced else Ending.MITT


def _at(image: NDArray[np.number], places: Floats) -> Floats:
    x, y = np.moveaxis(np.rint(places).astype(int), -1, 0)
    height, width = image.shape
    return np.asarray(image[y.clip(0, height - 1), x.clip(0, width - 1)], np.float64)


def _bat_at(spots: Spots, frame: int, place: Floats, tempo: float) -> float:
    """By how many levels a long, thin thing stands out from this place, in this frame alone."""
    wanted_s = spots.times_s[frame] + np.array([-1, 0, 1]) * _SWING_S * tempo
    views = spots.views[nearest(spots.times_s, wanted_s)]
    smooth = np.array([cv2.GaussianBlur(view.astype(np.float32), (0, 0), 1) for view in views])
    passing = np.abs(smooth[1] - np.median(smooth, axis=0))
    angles = np.radians(np.arange(0, 360, 4))
    along = np.column_stack([np.cos(angles), np.sin(angles)])[:, None, None]
    across = along[..., ::-1] * [-1, 1]
    # By angle, offset to the side and distance from the ball.
    offsets, distances = np.arange(-6, 7) * BALL / 3, np.arange(0.7 * BALL, _BAT_LENGTH)
    rays = _at(passing, place + across * offsets[:, None, None] + along * distances[:, None])
    # A moving arm or body is wide, so it also changes the rays on either side.
    ridges = rays[:, 3:-3] - (rays[:, :-6] + rays[:, 6:]) / 2
    return float(np.percentile(ridges, 30, axis=-1).max())


def _bounce_at(spots: Spots, arc: Arc, end: End, tempo: float) -> float:
    """The least contrast along the best path on which the ball could come up off the ground.

    Two spots lie on some such path too often, so no bounce shows at 30 frames a second.
    """
    end_s = spots.times_s[end.frame]
    after_s = (spots.times_s - end_s) / tempo
    frames = np.flatnonzero((after_s > 0.02) & (after_s < _BOUNCE_S))
    across, down = (arc.at(end_s + 0.01 * tempo) - arc.at(end_s)) / 0.01
    if len(frames) < 3 or down <= 0:
        return 0
    velocities = np.dstack(np.meshgrid(across + _DRIFTS, -_RISES)).reshape(-1, 2)
    # It may have gone on falling after it was last seen.
    starts = end.place + np.array([0, 1, 2])[:, None, None] * [0, 0.7 * BALL]
    near = (cv2.dilate(spots.contrasts[frame], np.ones((3, 3), np.uint8)) for frame in frames)
    contrasts = [
        _at(image, starts + velocities * time_s)
        for image, time_s in zip(near, after_s[frames], strict=True)
    ]
    return float(np.min(contrasts, axis=0).max())
