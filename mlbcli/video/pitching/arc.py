"""The one curve through the spots that a thrown ball could follow."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mlbcli.video.pitching.delivery import Floats
from mlbcli.video.pitching.spots import BALL, HEIGHT, Spots

# Gravity, in the view's pixels a second squared, for a pitcher of 1.9 m.
GRAVITY = 9.81 / 1.9 * HEIGHT
# In gravities: spin moves a pitch by up to 0.8, and the camera's angle adds to its fall.
_MOST_SWERVE, _LEAST_FALL, _MOST_FALL = 1.2, 0.03, 2.6
# In pitcher's heights: the most that the ball moves across the picture in a second, and how near
# the hand its path must pass within `_RELEASE_SLACK_S` of the delivery's release.
_FASTEST, _NEAR_THE_HAND, _RELEASE_SLACK_S = 5, 0.25, 0.06
# Even a ball that flies straight away from the camera moves this far in 0.4 s.
_SHORTEST_PATH = 0.1 * HEIGHT
# No pitch ends sooner than the second of these times after release, so all curves are judged there.
_JUDGED_S, _SHORTEST_JUDGED_S = (0.03, 0.4), 0.33
_SEED_FRAMES, _SEED_SPOTS, _CURVES_RANKED, _CURVES_REFINED = 8, 14, 400, 16
# A spot of this salience counts half as much as a perfect one.
_HALF_SALIENCE = 10
# A shoe or a bat's knob can be seen as often as a ball, but not along this many ball's widths.
_CLEAR_TRAIL = 5
# How far a sighting may lie from the curve.
_ON_THE_CURVE = 0.45 * BALL
# The ball is sought this far beyond its last sighting, as it may cross a white shirt.
_LONGEST_GAP_S = 0.12


@dataclass(frozen=True)
class Launch:
    """What the delivery says of the flight's start. `hands` has rows of x and y, in the view."""

    release_s: float
    tempo: float
    hands: Floats

    def distances(self, places: Floats) -> Floats:
        """To the nearest hand, in the pitcher's heights."""
        apart = np.linalg.norm(places[..., None, :] - self.hands, axis=-1)
        return np.asarray(apart.min(axis=-1) / HEIGHT)


@dataclass(frozen=True)
class Arc:
    """A parabola in time, in the view's pixels."""

    # Rows of x and y: the place at `origin_s`, the velocity, and half the acceleration.
    terms: Floats
    origin_s: float
    # The frames in which the ball was seen, and rows of its x, y and salience in them.
    frames: NDArray[np.intp]
    sightings: Floats

    def at(self, times_s: ArrayLike) -> Floats:
        return np.asarray(_powers(np.subtract(times_s, self.origin_s)) @ self.terms)


def jitter_s(arc: Arc, times_s: Floats) -> float:
    """How far the frames' times are off: the ball then strays along its path, and not across it.

    A change of rate that drops or repeats frames gives them such times.
    """
    seen_s = times_s[arc.frames]
    velocities = arc.terms[1] + 2 * arc.terms[2] * (seen_s - arc.origin_s)[:, None]
    misses = arc.sightings[:, :2] - arc.at(seen_s)
    along, across = (
        (misses * way).sum(axis=1) for way in (velocities, velocities[:, ::-1] * [-1, 1])
    )
    excess = (along**2 - across**2).sum() / ((velocities**2).sum(axis=1) ** 2).sum()
    return float(np.sqrt(max(excess, 0)))


def _powers(times_s: Floats) -> Floats:
    return np.asarray(times_s[..., None] ** np.arange(3))


def _worth(saliences: NDArray[np.number]) -> Floats:
    return np.asarray(saliences / (saliences + float(_HALF_SALIENCE)))


def _is_possible(terms: Floats, launch: Launch) -> NDArray[np.bool_]:
    """For curves x 3 x 2. The tempo is only known roughly, so the limits are loose."""
    tempo = launch.tempo
    swerve, fall = (2 * terms[:, 2] * tempo**2 / GRAVITY).T
    is_possible = (np.abs(swerve) < _MOST_SWERVE) & (fall > _LEAST_FALL) & (fall < _MOST_FALL)
    terms = terms[is_possible]
    near = _powers(np.linspace(-1, 1, 5) * _RELEASE_SLACK_S * tempo) @ terms
    moved = np.linalg.norm(np.diff(_powers(np.linspace(0, 0.4, 5) * tempo) @ terms, axis=1), axis=2)
    is_possible[is_possible] = (
        (np.linalg.norm(terms[:, 1], axis=1) * tempo < _FASTEST * HEIGHT)
        & (launch.distances(near).min(axis=1) < _NEAR_THE_HAND)
        & (moved.sum(axis=1) > _SHORTEST_PATH)
    )
    return np.asarray(is_possible)


def find_arc(spots: Spots, launch: Launch) -> tuple[Arc, float] | None:
    """The best curve from the hand, and from 0 to 1 how clearly a ball follows it."""
    after_s, tempo = spots.times_s - launch.release_s, launch.tempo
    judged = np.flatnonzero((after_s > _JUDGED_S[0] * tempo) & (after_s < _JUDGED_S[1] * tempo))
    # Over a shorter time, a batter's shoe can pass for a ball.
    if len(judged) < 4 or after_s[-1] < _SHORTEST_JUDGED_S * tempo:
        return None
    curves = _seeds(spots, judged, after_s, launch)
    x, y = np.rint(_powers(after_s[judged]) @ curves).astype(int).transpose(2, 0, 1)
    near = np.array(
        [cv2.dilate(spots.saliences[frame], np.ones((3, 3), np.uint8)) for frame in judged]
    )
    _, height, width = near.shape
    under = near[np.arange(len(judged)), y.clip(0, height - 1), x.clip(0, width - 1)]
    order = np.argsort(-_worth(under).sum(axis=1))[:_CURVES_RANKED]
    # Many seeds give one curve, and must not crowd out the next.
    cells = np.column_stack([x[order][:, [0, -1]], y[order][:, [0, -1]]]) // round(2 * BALL)
    best = order[np.sort(np.unique(cells, axis=0, return_index=True)[1])[:_CURVES_REFINED]]
    arcs = filter(None, (_grown(spots, judged, launch, terms) for terms in curves[best]))

    def clarity(arc: Arc) -> float:
        misses = np.linalg.norm(arc.at(spots.times_s[arc.frames]) - arc.sightings[:, :2], axis=1)
        worth = _worth(arc.sightings[:, 2]) * (1 - (misses / _ON_THE_CURVE) ** 2).clip(min=0)
        # Any three spots lie on some parabola, so they show nothing.
        share = np.sort(worth[np.isin(arc.frames, judged)])[:-3].sum() / (len(judged) - 3)
        steps = np.linalg.norm(np.diff(arc.at(spots.times_s[arc.frames]), axis=0), axis=1) / BALL
        trail = (steps.clip(max=2) * np.minimum(worth[1:], worth[:-1])).sum()
        return float(share * min(trail / _CLEAR_TRAIL, 1))

    return max(((arc, clarity(arc)) for arc in arcs), key=lambda pair: pair[1], default=None)


def _seeds(spots: Spots, judged: NDArray[np.intp], after_s: Floats, launch: Launch) -> Floats:
    """The possible curves through three clear spots of three frames."""
    frames = np.unique(judged[np.linspace(0, len(judged) - 1, _SEED_FRAMES).round().astype(int)])
    clearest = []
    for frame in frames:
        peaks = spots.peaks[frame]
        reach = _NEAR_THE_HAND + _FASTEST * (after_s[frame] / launch.tempo + _RELEASE_SLACK_S) * 0.6
        is_in_reach = launch.distances(peaks[:, :2]) < reach
        clearest.append(peaks[is_in_reach & (peaks[:, 2] > 0)][:_SEED_SPOTS, :2])
    curves = []
    for three in combinations(range(len(frames)), 3):
        a, b, c = (clearest[each] for each in three)
        points = np.stack(np.broadcast_arrays(a[:, None, None], b[:, None], c), axis=-2)
        terms = np.linalg.inv(_powers(after_s[frames[list(three)]])) @ points.reshape(-1, 3, 2)
        curves.append(terms[_is_possible(terms, launch)])
    return np.concatenate(curves)


def _grown(spots: Spots, judged: NDArray[np.intp], launch: Launch, terms: Floats) -> Arc | None:
    """Fits the curve to the spots on it, and takes in those that then lie on it, until it rests."""
    after_s, allowed = (
        spots.times_s - launch.release_s,
        np.isin(np.arange(len(spots.times_s)), judged),
    )
    arc = None
    for _ in range(8):
        apart = np.linalg.norm(spots.peaks[..., :2] - (_powers(after_s) @ terms)[:, None], axis=2)
        frames = np.flatnonzero((apart.min(axis=1) < _ON_THE_CURVE) & allowed)
        if len(frames) < 4:
            return None
        seen = spots.peaks[frames, apart[frames].argmin(axis=1)]
        weights = _worth(seen[:, 2:])
        terms = np.linalg.lstsq(_powers(after_s[frames]) * weights, seen[:, :2] * weights)[0]
        arc = Arc(terms, launch.release_s, frames, seen)
        first_s, last_s = after_s[frames[[0, -1]]]
        gap_s = _LONGEST_GAP_S * launch.tempo
        allowed = (after_s > first_s - gap_s) & (after_s < last_s + gap_s)
    return arc if _is_possible(terms[None], launch)[0] else None
