"""Scanning a video for deliveries, at ten frames a second."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from mlbcli.core.timeline import Span
from mlbcli.video.pitching import bursts
from mlbcli.video.pitching.bursts import Activity, Burst
from mlbcli.video.pitching.delivery import Floats, Match, match_delivery, throws_in_place
from mlbcli.video.pitching.footage import Footage, Frame
from mlbcli.video.pose.cuts import is_cut, palette
from mlbcli.video.pose.estimates import Estimate, Estimator, Region
from mlbcli.video.pose.following import follow
from mlbcli.video.pose.skeleton import Skeletons, from_pixels

# Bursts are sought in blocks of this length, which begin at its multiples.
BLOCK_S = 3.0
# A man is followed for this long before and after his burst, so a block needs as much around it.
_BEFORE_S, _AFTER_S = 0.9, 1.2
# He is first followed for only these times before and after. Most people are ruled out by then.
_GLANCE_S, _USUAL_S = (0.14, 0.25), (0.4, 0.5)
# A man who is seen only in his stride may be this many times as tall as he seems.
_CROUCHED = 1.2
# Frames that are further apart than this have a pause or damage between them.
_LONGEST_STEP_S = 0.35
# When and how large he is looked for, from the burst's time and height. A burst's box is smaller
# than he is, as his head and feet move least.
_FRAMINGS = ((-0.25, 1.3), (0, 1.3), (0.15, 1.5), (-0.4, 1.8))
# With less evidence than the first, or than the second if he may be crouched, there was no
# delivery. With less than the third, only a ball can prove one. On real clips, nearly all
# deliveries gave 3 to 10, and other people about 1 at most.
_LEAST_EVIDENCE, _LEAST_IF_CROUCHED, SURE_EVIDENCE = 0.6, 0.9, 2.5


@dataclass(frozen=True)
class Throw:
    """A likely delivery. Its skeletons are in the units of `skeleton`."""

    match: Match
    times_s: Floats
    skeletons: Skeletons
    # Where to look for him at each of those times, in a picture's pixels.
    regions: list[Region]


def _throw_of(
    found: dict[float, Estimate], size: tuple[int, int], growth: float = 1
) -> Throw | None:
    if not (times_s := sorted(found)):
        return None
    skeletons = np.array([from_pixels(found[time_s].keypoints, size) for time_s in times_s])
    # A shot may begin at the release, and its first sample may come a step later.
    earliest_s, latest_s = times_s[0] - bursts.STEP_S, times_s[-1]
    if not (match := match_delivery(np.array(times_s), skeletons, earliest_s, latest_s, growth)):
        return None
    return Throw(match, np.array(times_s), skeletons, [found[each].region for each in times_s])


def _likeliest(found: dict[float, Estimate], size: tuple[int, int]) -> Throw | None:
    """Taking him for taller than he seems flatters anyone, so it never makes a throw sure."""
    throw = _throw_of(found, size)
    if not throw or throw.match.evidence >= _LEAST_EVIDENCE:
        return throw
    taller = _throw_of(found, size, _CROUCHED)
    if not taller or taller.match.evidence < _LEAST_IF_CROUCHED:
        return None
    return replace(taller, match=replace(taller.match, evidence=_LEAST_EVIDENCE))


@dataclass(frozen=True)
class _Sample:
    frame: Frame
    shot: int
    # Since the sample before, unless this one begins a shot.
    activity: tuple[float, Activity] | None


def _samples(footage: Footage, span: Span) -> Iterator[_Sample]:
    shot, before = 0, None
    for frame in footage.frames(footage.between(*span, bursts.STEP_S)):
        colours, activity = palette(small := frame.thumbnail()), None
        if before:
            last_s, last_colours, last_small = before
            apart_s = frame.time_s - last_s
            if is_cut(last_colours, colours) or apart_s > _LONGEST_STEP_S:
                shot += 1
            else:
                activity = last_s + apart_s / 2, bursts.activity(last_small, small, apart_s)
        before = frame.time_s, colours, small
        yield _Sample(frame, shot, activity)


def find_throws(footage: Footage, span: Span, estimate: Estimator) -> list[Throw]:
    """Those whose burst is in the span. One delivery may give several."""
    start_s, end_s = span
    held, throws = list[_Sample](), list[Throw]()
    samples = _samples(footage, (start_s - _BEFORE_S, end_s + _AFTER_S))
    for block_s in np.arange(start_s // BLOCK_S * BLOCK_S, end_s, BLOCK_S).tolist():
        held = [sample for sample in held if sample.frame.time_s >= block_s - _BEFORE_S]
        while (not held or held[-1].frame.time_s < block_s + BLOCK_S + _AFTER_S) and (
            sample := next(samples, None)
        ):
            held.append(sample)
        for _, group in groupby(held, key=lambda sample: sample.shot):
            shot = list(group)
            for burst in bursts.find_bursts([each.activity for each in shot if each.activity]):
                is_own = max(start_s, block_s) <= burst.time_s < min(end_s, block_s + BLOCK_S)
                if is_own and not any(_explains(throw, burst, shot[0].frame) for throw in throws):
                    throw = _throw_at(burst, [sample.frame for sample in shot], estimate)
                    throws += [throw] if throw else []
    return throws


def _explains(throw: Throw, burst: Burst, frame: Frame) -> bool:
    """Nobody throws twice within a second, so his leg lift and his kick need no second look."""
    region, height = throw.regions[len(throw.regions) // 2], frame.size[1]
    apart = np.hypot(region.x - burst.x * height, region.y - burst.y * height)
    is_soon = abs(burst.time_s - throw.match.release_s) < 0.8 * throw.match.tempo
    return bool(is_soon and apart < region.height / 2 and throw.match.evidence > SURE_EVIDENCE)


def _throw_at(burst: Burst, shot: Sequence[Frame], estimate: Estimator) -> Throw | None:
    frames = [f for f in shot if -_BEFORE_S <= f.time_s - burst.time_s <= _AFTER_S]
    if not (anchor := _anchor(burst, frames, estimate)):
        return None
    first, region = anchor
    onwards, backwards = (
        follow(((frame.time_s, frame.picture()) for frame in way), region, estimate)
        for way in (frames[first:], frames[:first][::-1])
    )
    found = dict[float, Estimate]()

    def follow_for(before_s: float, after_s: float) -> None:
        for way, sign, until_s in (onwards, 1, after_s), (backwards, -1, before_s):
            while max((sign * (each - burst.time_s) for each in found), default=-1) < until_s:
                if not (sighting := next(way, None)):
                    break
                found.update([sighting])

    for reach_s in _GLANCE_S, _USUAL_S, (_BEFORE_S, _AFTER_S):
        follow_for(*reach_s)
        if not (throw := _likeliest(found, frames[0].size)):
            return None
    assert throw
    is_sure = throw.match.evidence >= SURE_EVIDENCE
    if not (is_sure or throws_in_place(throw.match, throw.times_s, throw.skeletons)):
        return None
    # A leg lift alone is no pitch: he may yet throw to a base.
    return throw if throw.match.release_s < throw.times_s[-1] - bursts.STEP_S / 2 else None


def _anchor(
    burst: Burst, frames: Sequence[Frame], estimate: Estimator
) -> tuple[int, Region] | None:
    """A frame, and where the burst's person is in it."""
    times_s, scale = np.array([frame.time_s for frame in frames]), frames[0].size[1]
    x, y, height = burst.x * scale, burst.y * scale, burst.height * scale
    for offset_s, growth in _FRAMINGS if burst.stands_out else _FRAMINGS[:1]:
        place = int(np.abs(times_s - burst.time_s - offset_s).argmin())
        box = Region(x, y, height * growth / 2, height * growth)
        # The box frames him loosely, so this estimate serves only to frame him better.
        (found,) = estimate(frames[place].picture(), [box])
        region = found.region if found else None
        if region and np.hypot(region.x - x, region.y - y) < 0.6 * height < region.height:
            return place, region
    return None
