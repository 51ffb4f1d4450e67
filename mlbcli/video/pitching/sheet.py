"""A pitch as one row of pictures, so that many can be checked at a glance."""

from dataclasses import dataclass

import cv2
import numpy as np

from mlbcli.core.progress import clock
from mlbcli.core.timeline import nearest
from mlbcli.video.media.lettering import BACKGROUND, banner
from mlbcli.video.media.pictures import Pixels
from mlbcli.video.pitching.delivery import MOST_OF_IT, Floats, height_of
from mlbcli.video.pitching.footage import Footage
from mlbcli.video.pose.drawing import draw_skeleton
from mlbcli.video.pose.skeleton import ANKLES, HIPS, KNEES, Skeletons, is_seen, to_pixels

_SIDE, _PATH_WIDTH = 200, 360
_HEADINGS = ("Leg lift", "Foot strike", "Release", "Follow-through")
_WIDTH = len(_HEADINGS) * _SIDE + _PATH_WIDTH
# From release: where the top of the leg lift is sought, and the usual times of the other moments.
# A foot that strides away from the camera cannot be seen to land.
LIFT_S, _FOOT_STRIKE_S, FOLLOW_THROUGH_S = (-1.8, -0.4), -0.15, 0.3
# In his heights: how far one knee is above the other in a leg lift, and the side of a crop.
_LIFTED, _CROP = 0.08, 1.35
# A skeleton stands for the moments this near it.
_NEAR_S = 0.07
_TRAIL = (255, 60, 60)


@dataclass(frozen=True)
class Shown:
    """`ball` has rows of time, x and y, in the source's pixels."""

    release_s: float
    tempo: float
    times_s: Floats
    skeletons: Skeletons
    ball: Floats


def draw_trail(picture: Pixels, places: Floats, radius: int) -> None:
    """Rings, so that the ball shows inside them."""
    for place in np.rint(places).astype(int).tolist():
        cv2.circle(picture, place, radius, _TRAIL, 1 + radius // 8, cv2.LINE_AA)


def heading() -> Pixels:
    cells = [banner((text,), _SIDE) for text in _HEADINGS]
    return np.hstack([*cells, banner(("The ball's path",), _PATH_WIDTH)])


def caption(text: str) -> Pixels:
    return banner((text,), _WIDTH)


def facts(release_s: float, hand: str | None, mph: float | None, seen: float | None) -> str:
    parts = [
        f"release at {clock(release_s, subtitle=True)}",
        "left-handed" if hand == "L" else "right-handed",
    ]
    parts.append("no speed" if mph is None else f"{mph:.1f} mph")
    if seen is not None and seen < MOST_OF_IT:
        parts.append(f"{seen:.0%} of the delivery seen")
    return ", ".join(parts)


def row(footage: Footage, shown: Shown) -> Pixels:
    is_there = is_seen(shown.skeletons).any(axis=1)
    times_s, skeletons = shown.times_s[is_there], shown.skeletons[is_there]
    if not (height := height_of(skeletons) * max(footage.size)):
        return _blank(_WIDTH, "Not seen")
    joints, tiles = to_pixels(skeletons, footage.size), []
    after_s = (times_s - shown.release_s) / shown.tempo
    # A montage may show the last pitch's kick, in which the foot is as high as the knee.
    hangs = (joints[:, ANKLES, 1] - joints[:, KNEES, 1]).min(axis=1) > _LIFTED * height
    is_before = (after_s > LIFT_S[0]) & (after_s < LIFT_S[1])
    gaps = np.ptp(joints[:, KNEES, 1], axis=1) * (hangs & is_before)
    lift_s = after_s[gaps.argmax()] if gaps.max() > _LIFTED * height else np.inf
    for moment_s in lift_s, _FOOT_STRIKE_S, 0, FOLLOW_THROUGH_S:
        step = int(nearest(after_s, moment_s))
        if abs(after_s[step] - moment_s) > _NEAR_S:
            tiles.append(_blank(_SIDE, "Not seen"))
            continue
        centre = joints[step, HIPS].mean(axis=0) - [0, 0.08 * height]
        tile, to_tile = _crop(footage.picture_at(times_s[step]), centre, _CROP * height, _SIDE)
        draw_skeleton(tile, skeletons[step], _moved(joints[step], to_tile), 1)
        tiles.append(tile)
    return np.hstack([*tiles, _path(footage, shown.ball, height)])


def _path(footage: Footage, ball: Floats, height: float) -> Pixels:
    """On the last frame of the flight."""
    if not len(ball):
        return _blank(_PATH_WIDTH, "Not seen")
    places = ball[:, 1:] / footage.zoom
    low, high = places.min(axis=0), places.max(axis=0)
    side = max(0.8 * height, *(1.3 * (high - low) * [_SIDE / _PATH_WIDTH, 1]))
    tile, to_tile = _crop(footage.picture_at(ball[-1, 0]), (low + high) / 2, side, _PATH_WIDTH)
    draw_trail(tile, _moved(places[:-1], to_tile), 2)
    draw_trail(tile, _moved(places[-1:], to_tile), 9)
    return tile


def _crop(picture: Pixels, centre: Floats, height: float, width: int) -> tuple[Pixels, Floats]:
    """A tile that shows this height of the picture, and the matrix that leads to it."""
    scale = _SIDE / height
    to_tile = np.column_stack([np.eye(2) * scale, np.array([width, _SIDE]) / 2 - centre * scale])
    smooth = cv2.GaussianBlur(picture, (0, 0), 0.35 / scale) if scale < 1 else picture
    return np.asarray(cv2.warpAffine(smooth, to_tile, (width, _SIDE)), np.uint8), to_tile


def _moved(places: Floats, matrix: Floats) -> Floats:
    return np.asarray(places @ matrix[:, :2].T + matrix[:, 2])


def _blank(width: int, text: str) -> Pixels:
    tile = np.full((_SIDE, width, 3), BACKGROUND, np.uint8)
    words = banner((text,), width)
    tile[_SIDE // 2 - len(words) // 2 :][: len(words)] = words
    return tile
