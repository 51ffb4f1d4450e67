"""Following the ball out to each end of its flight, and placing that end between two frames."""

from dataclasses import dataclass

import cv2
import numpy as np

from mlbcli.video.media.pictures import Pixels
from mlbcli.video.pitching.arc import Arc
from mlbcli.video.pitching.delivery import Floats
from mlbcli.video.pitching.spots import BALL, Spots

# As shares of the ball's recent contrast: a spot that counts only next to a clear one; a clear one;
# and a whole ball. A hand or a mitt covers the rest of a fainter one.
_FAINT, _CLEAR, _WHOLE = 0.2, 0.45, 0.9
# Little but the pitcher or a runner can hide the ball, so a place with less than this share of its
# brightness has none. A bright place proves nothing.
_DARK = 0.7
# Against one sighting, how much a dark place and a bright one each count.
_DARK_COST, _BRIGHT_COST = 1.3, 0.3
# Broadcasts mark where the ball crossed the plate. A mark is still there this much later.
_LINGERS_S = 0.08
# In pixels, how far from its expected place the ball is sought.
_REACH = round(0.4 * BALL)


@dataclass(frozen=True)
class End:
    # The outermost frame with the ball, and where the ball is in it.
    frame: int
    place: Floats
    contrast: float
    # The flight ends between these times, which are equal if the next frame surely has no ball.
    # The outer one is None if no frame does.
    inner_s: float
    outer_s: float | None


def _near(images: Pixels, frame: int, place: Floats) -> Pixels:
    side = 2 * _REACH + 1
    return np.asarray(
        cv2.getRectSubPix(images[frame], (side, side), tuple(place.tolist())), np.uint8
    )


def find_end(spots: Spots, arc: Arc, way: int, tempo: float) -> End:
    """From the middle of the flight, forwards in time if `way` is 1 and backwards if it is -1."""
    times_s, on_the_arc = spots.times_s, arc.at(spots.times_s)

    def brightness(frame: int, place: Floats) -> float:
        return float(np.percentile(_near(spots.views, frame, place), 85))

    def lingers(frame: int, place: Floats) -> bool:
        later = min(times_s.searchsorted(times_s[frame] + _LINGERS_S * tempo), len(times_s) - 1)
        return brightness(int(later), place) > _WHOLE * brightness(frame, place)

    third = len(arc.frames) // 3
    middle = third + int(arc.sightings[third:-third, 2].argmax())
    frame, place = int(arc.frames[middle]), arc.sightings[middle, :2]
    recent = [(float(_near(spots.contrasts, frame, place).max()), brightness(frame, place))]
    last, dark = (frame, place, 1.0, recent[0][0]), list[int]()
    # The true path strays a little from a parabola, and so does a shaky camera's.
    stray, clear, score, best = np.zeros(2), frame, 0.0, 0.0
    while 0 <= (frame := frame + way) < len(times_s):
        contrast, bright = np.median(recent[-4:], axis=0)
        place = on_the_arc[frame] + stray
        if not spots.shows(place, times_s[frame]):
            break
        _, here, _, offset = cv2.minMaxLoc(_near(spots.contrasts, frame, place))
        share, is_next = min(here / contrast, 1), frame - way == clear
        is_after_dark = bool(dark) and (dark[-1] - last[0]) * way > 0
        is_seen = share > (_FAINT if is_next else _CLEAR)
        if is_seen and not (is_after_dark and lingers(frame, place)):
            shift = np.subtract(offset, _REACH)
            if share > _CLEAR:
                clear, stray = frame, stray + shift / 2
                recent.append((here, brightness(frame, place + shift)))
            if (score := score + share) > best:
                last, best = (frame, place + shift, min(share / _WHOLE, 1), contrast), score
        elif brightness(frame, place) < _DARK * bright:
            dark.append(frame)
            score -= _DARK_COST
        else:
            score -= _BRIGHT_COST
    frame, place, share, contrast = last
    gone = next((each for each in dark if (each - frame) * way > 0), None)
    step_s = way * float(np.median(np.diff(times_s)))
    inner_s = float(times_s[frame]) + (share - 0.5) * step_s
    outer_s = None if gone is None else inner_s + float(times_s[gone] - times_s[frame + way])
    return End(frame, place, float(contrast), inner_s, outer_s)
