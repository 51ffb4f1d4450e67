"""Cutting a video up as the training clips were: detection windows, and pitch clips."""

import math
from itertools import pairwise

import numpy as np

from mlbcli.core.timeline import Span, without
from mlbcli.experiments.runs import Timing
from mlbcli.workflows.predict.findings import Detection, Prediction

# Of a window. Steps near its edge lack context, so they are taken from its neighbour.
_OVERLAP = 0.25
# A video up to this many times a training clip's length is taken whole.
WHOLE_UP_TO = 1.5


def windows(span: Span, length_s: float) -> list[tuple[Span, Span]]:
    """Each window, with the part of it whose steps are used. Those parts tile the span."""
    start_s, end_s = span
    if end_s - start_s <= WHOLE_UP_TO * length_s:
        return [(span, span)]
    count = math.ceil((end_s - start_s - length_s) / ((1 - _OVERLAP) * length_s)) + 1
    starts_s = np.linspace(start_s, end_s - length_s, count).tolist()
    borders_s = [start_s, *((a + length_s + b) / 2 for a, b in pairwise(starts_s)), end_s]
    return [
        ((first_s, min(first_s + length_s, end_s)), used)
        for first_s, used in zip(starts_s, pairwise(borders_s), strict=True)
    ]


def around(whole: list[tuple[Span, Span]], gaps: list[Span]) -> list[tuple[Span, Span]]:
    """Windows are cut at the gaps and not moved, so that damage changes no answer far from it."""
    return [
        ((start_s, end_s), (max(start_s, used[0]), min(end_s, used[1])))
        for span, used in whole
        for start_s, end_s in without(span, gaps)
        if start_s < used[1] and end_s > used[0]
    ]


def pitches(
    events: list[Detection], timing: Timing, length_s: float, video_s: float
) -> list[Prediction]:
    """Each event says where its pitch clip would start. Events that agree are one pitch.

    At the video's ends a clip is shortened. Moved inwards, it could cover another pitch.
    """

    def implied_start_s(event: Detection) -> float:
        middle_s = (event.start_s + event.end_s) / 2
        return middle_s - timing.event_offsets_s.get(event.label, length_s / 2)

    groups: list[list[Detection]] = []
    for event in sorted(events, key=implied_start_s):
        if not groups or implied_start_s(event) - implied_start_s(groups[-1][0]) > length_s / 2:
            groups.append([])
        groups[-1].append(event)
    readings = []
    for group in groups:
        start_s = np.average(list(map(implied_start_s, group)), weights=[e.score for e in group])
        best = {event.label: event.score for event in sorted(group, key=lambda e: e.score)}
        labels = list(dict.fromkeys(e.label for e in sorted(group, key=lambda e: e.start_s)))
        edges_s = np.round([start_s, start_s + length_s], 2).clip(0, video_s).tolist()
        readings.append(Prediction(edges_s[0], edges_s[1], labels, scores={"detect": best}))
    return readings
