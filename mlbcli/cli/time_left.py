"""How long a job has left, once its pace can be told."""

from collections import deque

# Updates closer than this count as one, so that a burst of quick ones weighs little.
_SAMPLE_EVERY_S = 0.5
_MOST_SAMPLES = 2000
_FEWEST_SAMPLES = 5
_SHORTEST_SPAN_S = 3
# A trickle may be a job's warming up. It counts once it is this share of the job, or this long.
_LEAST_SHARE, _LONG_SPAN_S = 0.02, 60
# The pace is steady when two stretches in a row differ by less than this factor.
_STEADY = 1.5


class TimeLeft:
    """The pace is that of the later half of the updates, so a slow start drops out of it."""

    def __init__(self) -> None:
        # Each is a time in seconds, and the work done by then.
        self._samples: deque[tuple[float, float]] = deque(maxlen=_MOST_SAMPLES)
        self._per_second: float | None = None

    def update(self, now_s: float, done: float, total: float | None) -> float | None:
        """The seconds left. While the pace is changing, the last steady one stands."""
        last_s, before = self._samples[-1] if self._samples else (-float("inf"), 0)
        if done < before:  # A download has started over.
            self._samples.clear()
            self._per_second = None
        elif total and done > before and now_s - last_s >= _SAMPLE_EVERY_S:
            self._samples.append((now_s, done))
            self._per_second = self._steady_pace(total) or self._per_second
        if not self._per_second or not total or done >= total:
            return None
        return (total - done) / self._per_second

    def _steady_pace(self, total: float) -> float | None:
        if (count := len(self._samples)) < _FEWEST_SAMPLES:
            return None
        first, middle, last = (self._samples[n] for n in (count // 2, count * 3 // 4, -1))
        span_s, work = last[0] - first[0], last[1] - self._samples[0][1]
        if span_s < (_SHORTEST_SPAN_S if work >= _LEAST_SHARE * total else _LONG_SPAN_S):
            return None
        slower, faster = sorted([_pace(first, middle), _pace(middle, last)])
        return _pace(first, last) if faster < _STEADY * slower else None


def _pace(start: tuple[float, float], end: tuple[float, float]) -> float:
    return (end[1] - start[1]) / (end[0] - start[0])
