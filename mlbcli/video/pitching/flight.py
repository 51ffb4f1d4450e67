"""A ball's flight: from the arc, the arm and both ends, to its times and speed."""

from dataclasses import dataclass, replace

import numpy as np

from mlbcli.video.pitching import speed
from mlbcli.video.pitching.arc import GRAVITY, Arc, Launch, find_arc, jitter_s
from mlbcli.video.pitching.delivery import Floats, Match
from mlbcli.video.pitching.ending import Ending, ending_of
from mlbcli.video.pitching.ends import End, find_end
from mlbcli.video.pitching.spots import HEIGHT, Spots

# How clear an arc must be if it comes from the hand, and if the arm was not seen to throw it.
_CLEAR_FROM_THE_HAND, _CLEAR_ALONE = 0.3, 0.35
# To prove a doubtful delivery, it must be this clear, last no longer than a curveball at half
# speed, and fall by these many of his heights.
_PROOF, _LONGEST_PROOF_S, _DROPS = 0.42, 1.2, (0.1, 1.2)
# A wrist within this many heights of the ball may hold it. A hand is half as long.
_IN_THE_HAND = 0.22
# How far the release may be from the one that the whole delivery suggests.
_RELEASE_SLACK_S = 0.08
# A ball that is seen for less long was lost on its way.
_SHORTEST_FLIGHT_S = 0.3
# An end that is less certain than this would make the speed uncertain by over 3 mph.
_LONGEST_DOUBT_S = 0.035
# Going from 30 to 25 frames a second puts times out by 0.01 s, and speeds by up to 6 mph.
_MOST_JITTER_S = 0.005
# At 15 frames a second, real speeds were out by 5 mph on average.
_LONGEST_STEP_S = 1 / 23
MISFIT = "The flight fits no pitch in real time. The video may be slowed, or an end misread."


@dataclass(frozen=True)
class Flight:
    release_s: float
    # Whether the hand was seen to let go of it, and it is clearly a ball.
    is_clearly_thrown: bool
    # In a picture's pixels: the ball at release, and rows of time, x and y.
    origin: Floats
    path: Floats
    # As in `Pitch`.
    motion: Floats
    flight_s: float | None
    ending: Ending | None
    speed_mph: float | None
    # Why there is no speed.
    note: str | None

    @property
    def proves_a_pitch(self) -> bool:
        """How far a pitch falls on its way is the same in slow motion. A waved hand's is not."""
        if not (self.is_clearly_thrown and self.flight_s and self.flight_s < _LONGEST_PROOF_S):
            return False
        return bool(_DROPS[0] < self.motion[3] * self.flight_s**2 / 2 < _DROPS[1])


def find_flight(
    spots: Spots, match: Match, hands: list[Floats], wrists: Floats, times_s: Floats
) -> Flight | None:
    """It begins near one of `hands`. `wrists` has rows of time, x and y.

    The path has a row for each of `times_s` in the flight.
    """
    # A quick delivery does not shorten the flight.
    match = replace(match, tempo=max(match.tempo, 1))
    starts = np.array([spots.in_view(hand, match.release_s) for hand in hands])
    if not (found := find_arc(spots, Launch(match.release_s, match.tempo, starts))):
        return None
    arc, clarity = found
    first, last = (find_end(spots, arc, way, match.tempo) for way in (-1, 1))
    around_s = match.release_s
    # A ball in flight has been let go, whatever the delivery suggests.
    if 0 < match.release_s - first.inner_s < 2 * _RELEASE_SLACK_S * match.tempo:
        around_s = first.inner_s
    let_go_s = _let_go_s(spots, arc, around_s, match.tempo, wrists)
    if clarity < (_CLEAR_ALONE if let_go_s is None else _CLEAR_FROM_THE_HAND):
        return None
    start_s, is_sure = _start_s(spots, match, first, let_go_s)
    release_s = float(start_s + speed.LAG_S * match.tempo)
    # A repeated frame shows the ball where the one before did.
    frames = spots.times_s.searchsorted(times_s, "right") - 1
    is_flying = (frames >= first.frame) & (frames <= last.frame) & (times_s > release_s - 0.02)
    is_flying &= times_s <= spots.times_s[-1]
    frames = frames[is_flying]
    if len(frames) < 4:
        return None
    places = [spots.in_picture(arc.at(time_s), time_s) for time_s in spots.times_s[frames]]
    path = np.column_stack([times_s[is_flying], places])
    origin = spots.in_picture(arc.at(release_s), release_s)
    _, velocity, half = arc.terms / HEIGHT
    motion = np.concatenate([velocity + 2 * half * (release_s - arc.origin_s), 2 * half])
    known = release_s, let_go_s is not None and clarity > _PROOF, origin, path, motion
    if jitter_s(arc, spots.times_s) > _MOST_JITTER_S * match.tempo:
        return Flight(*known, None, None, None, "The video's frames are unevenly timed.")
    if not is_sure:
        return Flight(*known, None, None, None, "The ball was not seen to leave the hand.")
    if (end_s := _end_s(last)) is None or end_s - start_s < _SHORTEST_FLIGHT_S:
        return Flight(*known, None, None, None, "The end of the flight was not seen.")
    if np.median(np.diff(spots.times_s)) > _LONGEST_STEP_S * match.tempo:
        return Flight(*known, None, None, None, "The video has too few frames a second.")
    flight_s = float(end_s - speed.LAG_S - release_s)
    ending = ending_of(spots, arc, last, match.tempo)
    return Flight(*known, flight_s, ending, *_speed(flight_s, ending, arc, match.tempo))


def _let_go_s(
    spots: Spots, arc: Arc, around_s: float, tempo: float, wrists: Floats
) -> float | None:
    """The last frame with the wrist at the ball. By the next, the arm has swept far down."""
    wrists = wrists[np.abs(wrists[:, 0] - around_s) < _RELEASE_SLACK_S * tempo]
    apart = [
        float(np.linalg.norm(spots.in_view(row[1:], row[0]) - arc.at(row[0]))) / HEIGHT
        for row in wrists
    ]
    if min(apart, default=np.inf) > _IN_THE_HAND:
        return None
    is_held = np.less(apart, min(_IN_THE_HAND, min(apart) + _IN_THE_HAND / 3))
    return float(wrists[is_held][-1, 0])


def _start_s(spots: Spots, match: Match, first: End, let_go_s: float | None) -> tuple[float, bool]:
    """When the ball joins its path, and whether that is sure enough for a speed.

    The ball is the finer clock, but a white shirt hides it, and a forearm can look like it.
    """
    step_s = float(np.median(np.diff(spots.times_s)))
    if let_go_s is None:
        is_timely = abs(first.inner_s - match.release_s) < _RELEASE_SLACK_S / 2
        is_sharp = first.outer_s is not None and first.inner_s - first.outer_s < _LONGEST_DOUBT_S
        return (
            (first.inner_s, is_sharp)
            if is_timely
            else (min(match.release_s, first.inner_s + _RELEASE_SLACK_S / 2), False)
        )
    # On average, the last frame with the ball in the hand shows most of it.
    by_the_arm_s = let_go_s - step_s / 4
    if first.inner_s - by_the_arm_s > step_s + speed.LAG_S:
        return by_the_arm_s, True
    if first.inner_s - by_the_arm_s > -1.5 * step_s:
        # In the frame before, a ball in the hand may have been too blurred to count.
        earliest_s = max(by_the_arm_s, first.outer_s or -np.inf)
        return (first.inner_s + min(earliest_s, first.inner_s)) / 2, True
    return float(np.median([first.inner_s, by_the_arm_s, match.release_s])), False


def _end_s(last: End) -> float | None:
    if last.outer_s is None or last.outer_s - last.inner_s > _LONGEST_DOUBT_S:
        return None
    return (last.inner_s + last.outer_s) / 2


def _speed(
    flight_s: float, ending: Ending | None, arc: Arc, tempo: float
) -> tuple[float | None, str | None]:
    if speed.is_slowed(tempo):
        return None, speed.SLOW_MOTION
    if ending is None:
        return None, "It is unclear whether a bat or the mitt ended the flight."
    if ending is Ending.BOUNCE:
        return None, "The ball bounced, so its distance is unknown."
    mph = speed.speed_mph(flight_s, ending)
    if not speed.is_real_time(mph, 2 * arc.terms[2, 1] / GRAVITY, tempo):
        return (
            None,
            MISFIT,
        )
    return mph, None
