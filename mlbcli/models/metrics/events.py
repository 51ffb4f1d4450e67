"""Events from per-step scores, and matching them to true ones by temporal IoU."""

import math

import numpy as np
from numpy.typing import NDArray

from mlbcli.models.metrics.bootstrap import Floats

IOU_THRESHOLDS = (0.3, 0.5, 0.7)
# The most events of a class that a minute may have: several times a broadcast's rate of pitches.
PROPOSALS_PER_MINUTE = 15
# An overlap of just one half must count, whichever way its times were rounded.
_ROUNDING = 1e-9


def step_edges(times_s: Floats) -> Floats:
    """Each step stands for the time that is nearest to it."""
    half = np.diff(times_s) / 2 if len(times_s) > 1 else np.zeros(1)
    return np.concatenate(
        [times_s[:1] - half[0], times_s[:-1] + half[: len(times_s) - 1], times_s[-1:] + half[-1]]
    )


def most_proposals(length_s: float) -> int:
    return math.ceil(length_s / 60 * PROPOSALS_PER_MINUTE) + 1


def propose_all(
    scores: Floats, times_s: Floats, clip_rows: list[slice]
) -> dict[tuple[int, int], Floats]:
    """By clip and class number, from rows x classes."""
    proposals: dict[tuple[int, int], Floats] = {}
    for clip, rows in enumerate(clip_rows):
        edges_s = step_edges(times_s[rows])
        proposals |= {(clip, n): propose(own, edges_s) for n, own in enumerate(scores[rows].T)}
    return proposals


def propose(scores: Floats, edges_s: Floats) -> Floats:
    """Rows of (start, end, confidence), most confident first.

    An event is a peak, and the steps around it that score at least half as much. A peak whose
    event would run into a higher one's is part of that event.
    """
    if scores.min() == scores.max():  # As for the baseline, which is half of all calls.
        return np.array([(edges_s[0], edges_s[-1], scores[0])])
    padded = np.concatenate([[-np.inf], scores, [-np.inf]])
    (peaks,) = ((scores > padded[:-2]) & (scores >= padded[2:])).nonzero()
    most = most_proposals(edges_s[-1] - edges_s[0])
    values: list[float] = padded.tolist()
    taken = [False] * len(values)
    events: list[tuple[float, float, float]] = []
    for peak in (peaks[np.argsort(-scores[peaks], kind="stable")] + 1).tolist():
        if taken[peak]:
            continue
        first = last = peak
        floor = values[peak] / 2
        while values[first - 1] >= floor and not taken[first - 1]:
            first -= 1
        while values[last + 1] >= floor and not taken[last + 1]:
            last += 1
        if not taken[first - 1] and not taken[last + 1]:
            events.append((edges_s[first - 1], edges_s[last], values[peak]))
        taken[first : last + 1] = [True] * (last + 1 - first)
        if len(events) == most:
            break
    return np.array(events).reshape(-1, 3)


def match(proposals: Floats, truths: Floats) -> NDArray[np.bool_]:
    """Thresholds x proposals: whether each is a hit. A true event is found once."""
    hits = np.zeros((len(IOU_THRESHOLDS), len(proposals)), np.bool_)
    if not len(truths):
        return hits
    starts, ends = proposals[:, :1], proposals[:, 1:2]
    shared = np.minimum(ends, truths[:, 1]) - np.maximum(starts, truths[:, 0])
    overlaps = shared / (ends - starts + truths[:, 1] - truths[:, 0] - shared) + _ROUNDING
    # Few pairs come near, so they are gone through one by one: by proposal, and best overlap first.
    near = (overlaps >= min(IOU_THRESHOLDS)).nonzero()
    pairs = sorted(zip(near[0].tolist(), (-overlaps[near]).tolist(), near[1].tolist(), strict=True))
    for row, threshold in zip(hits, IOU_THRESHOLDS, strict=True):
        found = set()
        for proposal, negated, truth in pairs:
            if -negated >= threshold and not row[proposal] and truth not in found:
                row[proposal] = True
                found.add(truth)
    return hits
