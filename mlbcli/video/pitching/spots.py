"""Places that look like a ball in flight, in a view that is steadied and of one scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mlbcli.core.timeline import nearest
from mlbcli.video.media.pictures import Pixels
from mlbcli.video.pitching.camera import Affine
from mlbcli.video.pitching.delivery import Floats

# The pitcher's height in the view. A ball is a 26th of him, so it is about 8 pixels wide there.
HEIGHT = 200
BALL = HEIGHT / 26
# In his heights, how far the view reaches from the hand: to each side, up and down. The long lens
# shows the plate within about one.
_SIDEWAYS, _UP, _DOWN = 1.6, 1.4, 0.8
# Where the hand is in the view.
_HAND = np.array([_SIDEWAYS, _UP]) * HEIGHT
_SIZE = round(2 * _SIDEWAYS * HEIGHT), round((_UP + _DOWN) * HEIGHT)
# A disc answers best at 0.35 of its width. The ball is a little smaller by the plate.
_SIGMA = 0.3 * BALL
# In this time, even a ball at the top of its arc has moved by its own width.
_VACATED_S = 0.1
# Salience is half the contrast where a square of this side changes by this many levels.
_SURROUNDINGS, _CALM = round(4 * BALL), 8
_SPOTS_A_FRAME = 60

Image = NDArray[np.float32]


@dataclass(frozen=True)
class Spots:
    times_s: Floats
    # For each frame, from the view's pixels to the picture's.
    to_pictures: list[Affine]
    picture_size: tuple[int, int]
    # How white each frame is, and by how many levels a new, round spot stands out at each pixel.
    views: Pixels
    contrasts: Pixels
    # The contrasts, lessened where much else changes.
    saliences: Pixels
    # Frames x spots x (x, y, salience), the clearest first.
    peaks: Floats

    def in_view(self, place: Floats, time_s: float) -> Floats:
        """From the pixels of the picture at that time."""
        to_picture = self.to_pictures[nearest(self.times_s, time_s)]
        return np.asarray(np.linalg.solve(to_picture[:, :2], place - to_picture[:, 2]), np.float64)

    def shows(self, place: Floats, time_s: float) -> bool:
        """Whether a ball there would be in both the view and the picture."""
        pixel, margin = self.in_picture(place, time_s), BALL / 2
        is_in_view = ((place > margin) & (place < np.subtract(_SIZE, margin))).all()
        return bool(is_in_view and ((pixel > 0) & (pixel < self.picture_size)).all())

    def in_picture(self, place: Floats, time_s: float) -> Floats:
        return np.asarray(self.to_pictures[nearest(self.times_s, time_s)] @ [*place, 1])


def view_of(picture: Pixels, to_picture: Affine) -> Pixels:
    """Its whiteness, in which the ball stands out from grass, dirt, skin and most shirts."""
    red, green, blue = cv2.split(picture)
    white = cv2.min(cv2.min(red, green), blue)
    if (shrink := round(float(np.hypot(*to_picture[0, :2])))) > 1:
        white = cv2.blur(white, (shrink | 1,) * 2)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpAffine(white, to_picture, _SIZE, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(view, np.uint8)


def around(hand: Floats, height: float) -> Affine:
    """From a view's pixels to those of a picture with this hand and this pitcher's height."""
    scale = height / HEIGHT
    return np.column_stack([np.eye(2) * scale, hand - _HAND * scale])


def _roundness(smooth: cv2.typing.MatLike) -> Image:
    """The lesser of the two downward curvatures, so that a line or an edge has none."""
    xx, yy = (cv2.Sobel(smooth, -1, *orders, ksize=1) for orders in ((2, 0), (0, 2)))
    twice_xy = cv2.Sobel(smooth, -1, 1, 1, ksize=1, scale=0.5)
    lesser = -(xx + yy + cv2.magnitude(xx - yy, twice_xy)) / 2
    # Scaled so that a disc gives about the levels by which it is brighter.
    return np.asarray(lesser * 3 * _SIGMA**2, np.float32)


def find_spots(
    times_s: Floats,
    to_pictures: list[Affine],
    size: tuple[int, int],
    views: Sequence[Pixels],
    tempo: float,
) -> Spots:
    smooth = [cv2.GaussianBlur(view.astype(np.float32), (0, 0), _SIGMA) for view in views]
    contrasts, saliences, peaks = [], [], np.zeros((len(views), _SPOTS_A_FRAME, 3))
    for number, (time_s, now) in enumerate(zip(times_s, smooth, strict=True)):
        steps = np.array([-1, 1, -2, 2, -3, 3]) * _VACATED_S * tempo
        others = np.abs(times_s - time_s - steps[:, None]).argmin(axis=1)
        others = others[np.abs(times_s[others] - time_s) > _VACATED_S * tempo / 2][:3]
        if len(others) < 3:
            others = np.array([0, len(views) // 2, -1])
        a, b, c = (smooth[other] for other in others)
        background = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        new = now - background
        contrast = np.minimum(np.minimum(_roundness(new), 2 * new), 2 * _roundness(now) + 8)
        contrasts.append(contrast.clip(0, 255).astype(np.uint8))
        # A body in motion is full of such spots, and a ball is alone.
        unrest = cv2.blur(np.abs(new), (_SURROUNDINGS, _SURROUNDINGS))
        salience = contrast * _CALM / (_CALM + unrest)
        saliences.append(salience.clip(0, 255).astype(np.uint8))
        found = _peaks(salience)
        peaks[number, : len(found)] = found
    return Spots(
        times_s, to_pictures, size, np.array(views), np.array(contrasts), np.array(saliences), peaks
    )


def _peaks(contrast: Image) -> Floats:
    is_peak = (contrast == cv2.dilate(contrast, np.ones((7, 7), np.uint8))) & (contrast > 2)
    rows, columns = np.nonzero(is_peak[1:-1, 1:-1])
    best = np.argsort(-contrast[rows + 1, columns + 1])[:_SPOTS_A_FRAME]
    y, x = rows[best] + 1, columns[best] + 1
    middle = contrast[y, x]

    def offset(before: Image, after: Image) -> Image:
        return np.asarray((after - before) / (2 * (2 * middle - before - after)).clip(min=1e-6))

    across, down = (
        offset(contrast[y, x - 1], contrast[y, x + 1]),
        offset(contrast[y - 1, x], contrast[y + 1, x]),
    )
    return np.column_stack([x + across, y + down, middle])
