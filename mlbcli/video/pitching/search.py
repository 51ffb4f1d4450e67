"""From a stretch of video to its pitches. Each throw is looked at again, in every frame."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mlbcli.core.timeline import Span, nearest
from mlbcli.video.pitching.delivery import (
    SHOULDER,
    WRIST,
    Floats,
    Match,
    refined,
    share_seen,
    throws_in_place,
)
from mlbcli.video.pitching.flight import MISFIT, Flight, find_flight
from mlbcli.video.pitching.footage import Footage, Frame
from mlbcli.video.pitching.pitch import Pitch
from mlbcli.video.pitching.steady import spots_around
from mlbcli.video.pitching.throws import SURE_EVIDENCE, Throw, find_throws
from mlbcli.video.pose.estimates import Estimator, Region
from mlbcli.video.pose.following import follow
from mlbcli.video.pose.skeleton import NECK, Skeletons, from_pixels, is_seen, to_pixels

# Before and after the release: the frames for the ball, and those in which the arm is followed.
_BALL_S, _ARM_S = (0.3, 0.85), (0.22, 0.11)
# More frames a second than this would cost time and memory, and tell little more.
_FINEST_STEP_S = 1 / 120
# In his heights: where a right-hander usually lets go, from his neck; the least reach of an arm
# that is about to; and how far the ball is from the wrist.
_USUAL_RELEASE, _STRETCHED, _HAND = (0.36, -0.25), 0.22, 0.085
# Nobody throws two pitches within this time. Montages come close to it.
_SOONEST_AGAIN_S = 0.7
# Two deliveries tie if one has this share of the other's evidence.
_TIE = 0.75
NO_BALL = "The ball was not seen."


def find_pitches(footage: Footage, span: Span, estimate: Estimator) -> list[Pitch]:
    """Those that the span's motion leads to, so a release may lie just outside it."""
    pitches = list[Pitch]()
    for throw in sorted(find_throws(footage, span, estimate), key=lambda t: -t.match.evidence):
        if not any(_repeats(throw, pitch) for pitch in pitches):
            pitches += filter(None, [_pitch_of(footage, throw, estimate)])
    return distinct(pitches)


def _are_one(first: Match | Pitch, second: Match | Pitch) -> bool:
    apart_s = abs(first.release_s - second.release_s)
    return apart_s < _SOONEST_AGAIN_S * max(min(first.tempo, second.tempo), 1)


def _repeats(throw: Throw, pitch: Pitch) -> bool:
    """Whether a less clear throw could add nothing to this pitch."""
    region = throw.regions[nearest(throw.times_s, pitch.anchor_s)]
    is_rival = _are_two_men(region, pitch.anchor) and throw.match.evidence > _TIE * pitch.evidence
    return _are_one(throw.match, pitch) and not is_rival


def _are_two_men(first: Region, second: Region) -> bool:
    return math.hypot(first.x - second.x, first.y - second.y) > first.height / 2


def _is_better(new: Pitch, old: Pitch) -> bool:
    """The clearer delivery. Of two men who throw alike, the lower, as in the second paper."""
    lesser, greater = sorted([new.evidence, old.evidence])
    if _are_two_men(new.anchor, old.anchor) and lesser > _TIE * greater:
        return new.anchor.y > old.anchor.y
    return new.evidence > old.evidence


def distinct(pitches: Iterable[Pitch]) -> list[Pitch]:
    """In order of time. Of two at one moment, one stays."""
    kept = list[Pitch]()
    for pitch in sorted(pitches, key=lambda pitch: pitch.release_s):
        if not kept or not _are_one(kept[-1], pitch):
            kept.append(pitch)
        elif _is_better(pitch, kept[-1]):
            kept[-1] = pitch
    return kept


def _pitch_of(footage: Footage, throw: Throw, estimate: Estimator) -> Pitch | None:
    match = throw.match
    is_sure = match.evidence >= SURE_EVIDENCE
    # An unsure delivery has an unsure tempo too.
    before_s, after_s = np.multiply(_BALL_S, max(match.tempo, 1 if is_sure else 2)).tolist()
    window = match.release_s - before_s, match.release_s + after_s
    frames = list(footage.frames(footage.between(*window, _FINEST_STEP_S * match.tempo)))
    anchor = int(nearest(throw.times_s, match.release_s - _ARM_S[0] * match.tempo))
    times_s, skeletons = _every_frame(frames, throw, anchor, estimate)
    match = refined(match, times_s, skeletons)

    size, height = frames[0].size, match.height * max(frames[0].size)
    joints = np.where(is_seen(skeletons)[..., None], to_pixels(skeletons, size), np.nan)
    wrists, shoulders = joints[:, WRIST[match.hand]], joints[:, SHOULDER[match.hand]]
    stretched = _stretched(times_s, wrists - shoulders, match, height)
    neck = to_pixels(skeletons[nearest(times_s, match.release_s)], size)[NECK]
    hands = [neck + np.multiply(_USUAL_RELEASE, [height if match.hand == "R" else -height, height])]
    if stretched is not None:
        # A submarine pitcher lets go far from the usual place.
        hands.append(_towards(wrists[stretched], shoulders[stretched], -_HAND * height))
    flight = None
    if spots := spots_around(frames, match.release_s, hands[0], height, match.tempo):
        seen = np.column_stack([times_s, wrists])[np.isfinite(wrists[:, 0])]
        flight = find_flight(spots, match, hands, seen, np.array([f.time_s for f in frames]))
    is_sure = is_sure and throws_in_place(match, times_s, skeletons)
    if not is_sure and not (flight and flight.proves_a_pitch):
        return None

    wrist = None if stretched is None else wrists[stretched]
    if flight:
        shoulder = shoulders[nearest(times_s, flight.release_s)]
        wrist = _towards(flight.origin, shoulder, _HAND * height)
    pitch = Pitch(
        release_s=match.release_s if stretched is None else float(times_s[stretched]),
        hand=match.hand,
        wrist=None
        if wrist is None or np.isnan(wrist).any()
        else tuple((wrist * footage.zoom).tolist()),
        height=height * footage.zoom,
        tempo=match.tempo,
        evidence=match.evidence,
        delivery_seen=share_seen(times_s, match.release_s, match.tempo),
        anchor_s=float(throw.times_s[anchor]),
        anchor=throw.regions[anchor],
        note=NO_BALL,
    )
    return _with_flight(pitch, flight, footage.zoom) if flight else pitch


def _every_frame(
    frames: Sequence[Frame], throw: Throw, anchor: int, estimate: Estimator
) -> tuple[Floats, Skeletons]:
    """The throw's skeletons, with one for every frame while the arm comes through."""
    match, anchor_s, region = throw.match, throw.times_s[anchor], throw.regions[anchor]
    before_s, after_s = np.multiply(_ARM_S, match.tempo)
    onwards = [f for f in frames if anchor_s <= f.time_s <= match.release_s + after_s]
    # The shot may have begun just before the release.
    backwards = [f for f in frames[::-1] if match.release_s - before_s / 2 <= f.time_s < anchor_s]
    skeletons = dict(zip(throw.times_s.tolist(), throw.skeletons, strict=True))
    for way in onwards, backwards:
        for time_s, found in follow(((f.time_s, f.picture()) for f in way), region, estimate):
            skeletons[time_s] = from_pixels(found.keypoints, frames[0].size)
    times_s = sorted(skeletons)
    return np.array(times_s), np.array([skeletons[time_s] for time_s in times_s])


def _stretched(times_s: Floats, arms: Floats, match: Match, height: float) -> int | None:
    """The frame near release in which the arm reaches furthest out, if it is straight there."""
    outwards = arms[:, 0] * (1 if match.hand == "R" else -1)
    is_near = np.abs(times_s - match.release_s) < 0.04 * match.tempo
    reaches = np.where(is_near & (outwards > 0), np.linalg.norm(arms, axis=1), 0)
    return int(reaches.argmax()) if reaches.max() > _STRETCHED * height else None


def _towards(start: Floats, goal: Floats, distance: float) -> Floats:
    return np.asarray(start + (goal - start) * distance / np.linalg.norm(goal - start))


def _with_flight(pitch: Pitch, flight: Flight, zoom: float) -> Pitch:
    return replace(
        pitch,
        release_s=flight.release_s,
        ball=[(time_s, x * zoom, y * zoom) for time_s, x, y in flight.path.tolist()],
        motion=tuple(flight.motion.tolist()),
        flight_s=None if flight.note == MISFIT else flight.flight_s,
        ending=None if flight.note == MISFIT else flight.ending,
        speed_mph=flight.speed_mph,
        note=flight.note,
    )
