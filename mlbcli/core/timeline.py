"""The one owner of time: seconds, source frames and samples.

Times are whole microseconds from a video's first frame, and every interval is half-open. At 25 fps,
sample k stands at k/25 s and shows the source frame nearest to that time. A clip from 1.0 to 1.1 s
owns samples 25, 26 and 27; in a 59.94 fps video they show frames 60, 62 and 65.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mlbcli.core.errors import MlbError

Times = NDArray[np.int64]

SECOND = 1_000_000
# A source that is at most this much slower than the wanted rate gives all of its frames.
RATE_SLACK = 1.05
LONGEST_GAP = SECOND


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
    for rate in (Fraction(whole), Fraction(whole * 1000, 1001)) if whole else ():
        frames_per_tick = float(time_base * rate)
        numbers = np.rint(ticks * frames_per_tick).astype(np.int64)
        off_by_ticks = np.abs(numbers / frames_per_tick - ticks).max()
        if frames_per_tick < 0.25 and off_by_ticks <= 1 and np.diff(numbers).all():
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
    # Whether the samples are the source's own frames, and are numbered as those are.
    is_native: bool = False

    @cached_property
    def absent(self) -> list[range]:
        """The samples whose frames have not been fetched."""
        return [range(*self.frames.searchsorted([p.start, p.stop])) for p in self.timeline.absent]

    def has(self, sample: int) -> bool:
        return sample < len(self.times) and self.timeline.has(self.frames[sample : sample + 1])

    def between(self, start_s: float, end_s: float) -> range:
        self.timeline.check_covers(start_s, end_s)
        return _between(self.times, start_s, end_s)


@dataclass(frozen=True)
class Timeline:
    """The times of all of a video's frames; there are at least two.

    A video that is held in parts has the timeline of the whole. Its `absent` frames have not been
    fetched, and stand at the times that the video's usual rate gives them.
    """

    times: Times
    absent: tuple[range, ...] = ()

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
    def duration_s(self) -> float:
        return (int(self.times[-1]) + self.frame_duration) / SECOND

    @property
    def average_fps(self) -> float:
        return len(self.times) / self.duration_s

    @cached_property
    def _gaps(self) -> list[tuple[float, float]]:
        before = np.flatnonzero(np.diff(self.times) > max(LONGEST_GAP, 2 * self.frame_duration))
        return [(self.times[frame] / SECOND, self.times[frame + 1] / SECOND) for frame in before]

    @property
    def _latest_end(self) -> int:
        """Half a frame past the end, so that a rounded duration still counts as inside."""
        return int(self.times[-1]) + self.frame_duration * 3 // 2

    def check_covers(self, start_s: float, end_s: float) -> None:
        if microseconds(end_s) > self._latest_end:
            raise MlbError(
                f"The clip ends at {end_s:.2f} s, but the video's frames end at "
                f"{self.duration_s:.2f} s. Correct the annotation, or get the whole video."
            )
        for before_s, after_s in self._gaps:
            if start_s < after_s and end_s > before_s + self.frame_duration / SECOND:
                raise MlbError(
                    f"The video has no frames between {before_s:.2f} and {after_s:.2f} s, "
                    "so it is damaged there. Get a whole copy of it."
                )

    def frames_between(self, start_s: float, end_s: float) -> range:
        self.check_covers(start_s, end_s)
        return _between(self.times, start_s, end_s)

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
            return Sampling(self, self.times, np.arange(len(self.times)), is_native=True)
        numbers = np.arange(int(self._latest_end / SECOND * fps) + 1)
        times = _ticks_to_times(numbers, 1 / Fraction(fps))
        midpoints = (self.times[:-1] + self.times[1:]) // 2
        return Sampling(self, times, midpoints.searchsorted(times))


def lies_in(fetched_s: Sequence[float], start_s: float, end_s: float) -> bool:
    """Whether one fetched stretch holds all that the video has of this interval."""
    inner_edges_s = fetched_s[1:-1]
    place = bisect_right(inner_edges_s, start_s)
    return place % 2 == 0 and (place == len(inner_edges_s) or end_s <= inner_edges_s[place])


def union(ranges: Iterable[range]) -> list[range]:
    """The fewest ranges that cover the same numbers, in order."""
    merged: list[range] = []
    for part in sorted(filter(None, ranges), key=lambda part: part.start):
        if merged and part.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, part.stop))
        else:
            merged.append(part)
    return merged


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
