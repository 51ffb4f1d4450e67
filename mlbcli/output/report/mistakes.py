"""Each class's most confident mistakes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mlbcli.experiments.results import Result
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.models.metrics.scores import to_scores
from mlbcli.models.tasks import Form

MOST_OF_A_KIND = 3
_MOST_SPEEDS = 6


@dataclass(frozen=True)
class Mistake:
    clip_id: str
    # The step's time in detection; None for a whole clip.
    time_s: float | None
    text: str


def mistakes(result: Result) -> dict[str, list[Mistake]]:
    """By heading. A class with none has no entry."""
    scores, targets = (
        to_scores(result.task.form, result.predictions.logits),
        result.predictions.targets,
    )
    found = {
        heading: [
            Mistake(result.predictions.clip_ids[row], _time_s(result, row), text)
            for row, text in rows
        ]
        for heading, rows in _worst_rows(result, scores, targets)
    }
    return {heading: own for heading, own in found.items() if own}


def _time_s(result: Result, row: int) -> float | None:
    times_s = result.predictions.times_s
    return None if times_s is None else float(times_s[row])


def _worst(result: Result, wrongness: Floats, most: int) -> list[int]:
    """The rows with the greatest values above zero, and only one from each clip."""
    rows = [each.start + int(wrongness[each].argmax()) for each in result.clip_rows]
    return [
        row for row in sorted(rows, key=lambda row: -wrongness[row])[:most] if wrongness[row] > 0
    ]


def _worst_rows(
    result: Result, scores: Floats, targets: Floats
) -> Iterator[tuple[str, list[tuple[int, str]]]]:
    classes = result.card.classes
    if result.task.form is Form.REGRESSION:
        rows = _worst(result, np.abs(scores - targets)[:, 0], _MOST_SPEEDS)
        yield (
            "Largest errors",
            [(r, f"{scores[r, 0]:.1f} mph, truly {targets[r, 0]:g}") for r in rows],
        )
        return
    chosen = scores.argmax(axis=1)
    for number, name in enumerate(classes):
        own, truth = scores[:, number], targets[:, number]
        if result.task.form is Form.SINGLE_LABEL:
            rows = _worst(
                result, scores.max(axis=1) * truth * (chosen != number), 2 * MOST_OF_A_KIND
            )
            yield (
                name,
                [(r, f"Taken for {classes[chosen[r]]}, {scores[r].max():.2f}") for r in rows],
            )
        else:
            alarms = _worst(result, (own - 0.5) * (1 - truth), MOST_OF_A_KIND)
            misses = _worst(result, (0.5 - own) * truth, MOST_OF_A_KIND)
            texts = [f"False alarm, {own[r]:.2f}" for r in alarms] + [
                f"Missed, {own[r]:.2f}" for r in misses
            ]
            yield name, list(zip(alarms + misses, texts, strict=True))
