"""The one owner of time: seconds, source frames and samples.

Times are whole microseconds from a video's first frame, and every interval is half-open. At 25 fps,
sample k stands at k/25 s and shows the source frame nearest to that time. A clip from 1.0 to 1.1 s
owns samples 25, 26 and 27; in a 59.94 fps video they show frames 60, 62 and 65.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mlbcli.core.errors import MlbError

Times = NDArray[np.int64]
# Start and end, in seconds of a video.
Span = tuple[float, float]

SECOND = 1_000_000
# A source that is at most this much slower than the wanted rate gives all of its frames.
RATE_SLACK = 1.05
# A longer time without a frame is a pause: a still picture, or a dropout.
LONGEST_STEP = SECOND
# A clip may end this long after its video, as people and programs round durations.
END_SLACK = SECOND // 10


def microseconds(seconds: float) -> int:
    return round(seconds * SECOND)


def _ticks_to_times(ticks: NDArray[np.integer], tick_s: Fraction) -> Times:
    return np.rint(ticks * float(tick_s * SECOND)).astype(np.int64)


def frame_times(stamps: Times, time_base: Fraction, stated_rate: Fraction | None) -> Times:
    """Times of frames from their sorted timestamps.

    Matroska rounds stamps to milliseconds. If all stamps fit a standard rate within that rounding,
    the exact times are restored, so that every container gives the same samples.
    """
    ticks = stamps - stamps[0]
    whole = round(stated_rate or 0)
    # Coarser ticks, such as a GIF's, would fit rates that the video does not have.
    has_fine_ticks = 0 < time_base * whole < 0.25
    for rate in (Fraction(whole), Fraction(whole * 1000, 1001)) if has_fine_ticks else ():
        frames_per_tick = float(time_base * rate)
        numbers = np.rint(ticks * frames_per_tick).astype(np.int64)
        off_by_ticks = np.abs(numbers / frames_per_tick - ticks).max()
        if off_by_ticks <= 1 and np.diff(numbers).all():
            return _ticks_to_times(numbers, 1 / rate)
    return _ticks_to_times(ticks, time_base)


def _between(times: Times, start_s: float, end_s: float) -> range:
    first, stop = times.searchsorted([microseconds(start_s), microseconds(end_s)])
    if first == stop:
        raise MlbError(f"No frame falls between {start_s:g} and {end_s:g} s. Make the clip longer.")
    return range(first, stop)


@dataclass(frozen=True)
class Sampling:
    """A video at one rate: each sample's time, and the source frame that it shows."""

    timeline: "Timeline"
    times: Times
    frames: NDArray[np.intp]
    # Whether the samples are the source's own frames, with their own times.
    is_native: bool = False

    @cached_property
    def absent(self) -> list[range]:
        """The samples whose frames have not been fetched."""
        return [range(*self.frames.searchsorted([p.start, p.stop])) for p in self.timeline.absent]

    def has(self, sample: int) -> bool:
        if sample >= len(self.times) or not self.timeline.has(self.frames[sample : sample + 1]):
            return False
        return not any(self.frames[sample] in part for part in self.timeline.damaged)

    def between(self, start_s: float, end_s: float) -> range:
        return _between(self.times, *self.timeline.covered(start_s, end_s))


@dataclass(frozen=True)
class Timeline:
    """The times of all of a video's frames; there are at least two.

    A video that is held in parts has the timeline of the whole. Its `absent` frames have not been
    fetched, and stand at the times that the video's usual rate gives them.
    """

    times: Times
    absent: tuple[range, ...] = ()
    # Frames that cannot be shown. An empty range marks a dropout just before that frame.
    damaged: tuple[range, ...] = ()
    # How long the last frame is shown, if the video ends with a still picture.
    last_still: int = 0
    # The file's own duration, which longer sound may set.
    stated_end: int = 0

    @classmethod
    def of_parts(cls, parts: Sequence[Times]) -> "Timeline":
        """From the frame times of each fetched stretch, the first and the last among them."""
        steps = np.concatenate([np.diff(part) for part in parts])
        # Dropped frames are left out, and the mean undoes the rounding of each time.
        usual = np.quantile(steps, 0.5, method="lower")
        step = steps[np.abs(steps - usual) <= usual / 10].mean()
        pieces, absent, count = [parts[0]], [], len(parts[0])
        for before, after in pairwise(parts):
            lacking = max(round((after[0] - before[-1]) / step) - 1, 1)
            between = np.linspace(before[-1], after[0], lacking + 2)[1:-1]
            pieces += [np.rint(between).astype(np.int64), after]
            absent.append(range(count, count + lacking))
            count += lacking + len(after)
        return cls(np.concatenate(pieces), tuple(absent))

    @cached_property
    def _absent_edges(self) -> Times:
        return np.array(
            [edge for part in self.absent for edge in (part.start, part.stop)], np.int64
        )

    def has(self, frames: ArrayLike) -> bool:
        return not (self._absent_edges.searchsorted(np.asarray(frames), "right") % 2).any()

    def check_has(self, frames: ArrayLike) -> None:
        if not self.has(frames):
            raise MlbError("This part of the video has not been fetched. Run: mlb download")

    @property
    def fetched_s(self) -> tuple[float, ...]:
        """The times of the first and last frame of each fetched stretch, in turn."""
        inner = [frame for part in self.absent for frame in (part.start - 1, part.stop)]
        return 0, *(self.times[inner] / SECOND).tolist(), self.duration_s

    @cached_property
    def frame_duration(self) -> int:
        return round(float(np.median(np.diff(self.times))))

    @property
    def _end(self) -> int:
        return int(self.times[-1]) + (self.last_still or self.frame_duration)

    @property
    def duration_s(self) -> float:
        return self._end / SECOND

    @property
    def average_fps(self) -> float:
        return len(self.times) / self.duration_s

    @cached_property
    def pauses(self) -> list[int]:
        """The frames that come after a long time without one."""
        is_long = np.diff(self.times) > max(LONGEST_STEP, 2 * self.frame_duration)
        return [int(before) + 1 for before in np.flatnonzero(is_long)]

    @cached_property
    def _stills(self) -> list[tuple[int, int]]:
        stills = [
            (int(self.times[after - 1]), int(self.times[after]))
            for after in self.pauses
            if not any(part.start <= after <= part.stop for part in self.damaged)
        ]
        return [*stills, (int(self.times[-1]), self._end)] if self.last_still else stills

    @property
    def stills_s(self) -> list[Span]:
        """The pauses in which nothing was lost, so that one picture stays."""
        return [(start / SECOND, end / SECOND) for start, end in self._stills]

    def with_damage(self, parts: Iterable[range]) -> "Timeline":
        return replace(self, damaged=tuple(_merged([*self.damaged, *parts])))

    def whole_frames(self) -> Times:
        is_whole = np.ones(len(self.times), bool)
        for part in self.damaged:
            is_whole[part.start : part.stop] = False
        return np.flatnonzero(is_whole)

    def _damage_span(self, part: range) -> tuple[int, int]:
        due = int(self.times[part.start - 1]) + self.frame_duration if part.start else 0
        end = int(self.times[part.stop]) if part.stop < len(self.times) else self._end
        return min(due, int(self.times[part.start])), end

    @cached_property
    def damaged_s(self) -> list[Span]:
        return [(a / SECOND, b / SECOND) for a, b in map(self._damage_span, self.damaged)]

    def damage_in(self, start_s: float, end_s: float) -> list[Span]:
        return [(a, b) for a, b in self.damaged_s if start_s < b and end_s > a]

    @property
    def _latest_end(self) -> int:
        """Half a frame past the end, the last frame is still the nearest to a sample."""
        return self._end + self.frame_duration // 2

    def reaches(self, end_s: float) -> bool:
        """Whether a clip may end then: in the video, or at about its end or its file's."""
        end = microseconds(end_s)
        is_stated = abs(end - self.stated_end) <= END_SLACK
        return is_stated or end <= max(self._latest_end, self._end + END_SLACK)

    def covered(self, start_s: float, end_s: float) -> Span:
        """The clip's times, ending with the video at the latest. Its frames must all be there."""
        is_late = microseconds(end_s) > self._latest_end
        if is_late and not (self.reaches(end_s) and start_s < self.duration_s):
            raise MlbError(
                f"The clip ends at {end_s:.2f} s, but the video's frames end at "
                f"{self.duration_s:.2f} s. Correct the annotation, or get the whole video."
            )
        for before_s, after_s in self.damage_in(start_s, end_s):
            raise MlbError(
                f"The video has no whole frames between {before_s:.2f} and {after_s:.2f} s, "
                "so it is damaged there. Get a whole copy of it."
            )
        return start_s, self.duration_s if is_late else end_s

    def frames_between(self, start_s: float, end_s: float) -> range:
        """A clip that lies wholly in a still picture has that one frame."""
        start_s, end_s = self.covered(start_s, end_s)
        for first_s, last_s in self.stills_s:
            if first_s < start_s and end_s <= last_s:
                start_s = first_s
        return _between(self.times, start_s, end_s)

    def frames_around(self, start_s: float, end_s: float) -> range:
        """All that a clip's samples could show, and at any rate the one that its flow leads to."""
        first, last = self.times.searchsorted([microseconds(start_s), microseconds(end_s + 1)])
        return range(max(first - 1, 0), min(last + 1, len(self.times)))

    @property
    def _best_fps(self) -> float:
        return max(SECOND / self.frame_duration, self.average_fps)

    def can_give(self, fps: float) -> bool:
        return fps <= self._best_fps * RATE_SLACK

    def sampling(self, fps: float) -> Sampling:
        source_fps = self._best_fps
        if not self.can_give(fps):
            raise MlbError(
                f"The video has {source_fps:.4g} frames a second, too few for --fps {fps:g}. "
                "Use a lower rate, or a better copy of the video."
            )
        if fps >= source_fps * 0.9995:
            return self._native_sampling()
        numbers = np.arange(int(self._latest_end / SECOND * fps) + 1)
        times = _ticks_to_times(numbers, 1 / Fraction(fps))
        midpoints = (self.times[:-1] + self.times[1:]) // 2
        # A still picture stays until the next frame is due, and so does the last before damage.
        for after in self.pauses:
            midpoints[after - 1] = self.times[after] - self.frame_duration // 2
        for part in self.damaged:
            if part and part.start:
                midpoints[part.start - 1] = self._damage_span(part)[0] - 1
        return Sampling(self, times, midpoints.searchsorted(times))

    def _native_sampling(self) -> Sampling:
        """A still picture is repeated at the usual rate, as models count time in samples."""
        step = self.frame_duration
        repeats = [np.arange(start + step, end - step // 2, step) for start, end in self._stills]
        times = np.sort(np.concatenate([self.times, *repeats])) if repeats else self.times
        return Sampling(self, times, self.times.searchsorted(times, "right") - 1, is_native=True)


def lies_in(fetched_s: Sequence[float], start_s: float, end_s: float) -> bool:
    """Whether one fetched stretch holds all that the video has of this interval."""
    inner_edges_s = fetched_s[1:-1]
    place = bisect_right(inner_edges_s, start_s)
    return place % 2 == 0 and (place == len(inner_edges_s) or end_s <= inner_edges_s[place])


def union(ranges: Iterable[range]) -> list[range]:
    """The fewest ranges that cover the same numbers, in order."""
    return _merged(filter(None, ranges))


def _merged(ranges: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for part in sorted(ranges, key=lambda part: part.start):
        if merged and part.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, part.stop))
        else:
            merged.append(part)
    return merged


def without(span: Span, holes: Iterable[Span]) -> list[Span]:
    """What is left of a span, in order."""
    (start_s, end_s), left = span, []
    for hole_start_s, hole_end_s in sorted(holes):
        left.append((start_s, min(hole_start_s, end_s)))
        start_s = max(start_s, hole_end_s)
    return [(a, b) for a, b in (*left, (start_s, end_s)) if a < b]


def intersection(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def within(times_s: NDArray[np.float64], start_s: float, end_s: float) -> NDArray[np.bool_]:
    times = np.rint(times_s * SECOND)
    return (times >= microseconds(start_s)) & (times < microseconds(end_s))


def spread_steps(start_s: float, end_s: float, steps: int) -> NDArray[np.float64]:
    """The middles of equal parts of a clip."""
    return start_s + (np.arange(steps) + 0.5) * ((end_s - start_s) / steps)


def nearest(times: NDArray[np.number], wanted: ArrayLike) -> NDArray[np.intp]:
    """The places, in rising times, of those nearest to the wanted ones."""
    places: NDArray[np.intp] = np.searchsorted((times[:-1] + times[1:]) / 2, wanted)
    return places
