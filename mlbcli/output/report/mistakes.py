"""Each class's most confident mistakes."""

from dataclasses import dataclass

import numpy as np

from mlbcli.experiments.results import Result
from mlbcli.models.metrics.bootstrap import Floats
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
    scores = result.predictions.scores
    targets, classes = result.predictions.targets, result.card.classes
    if result.task.form is Form.REGRESSION:
        rows = _worst(result, np.abs(scores - targets)[:, 0], _MOST_SPEEDS)
        texts = {row: f"{scores[row, 0]:.1f} mph, truly {targets[row, 0]:g}" for row in rows}
        return {"Largest errors": _mistakes_at(result, texts)} if texts else {}
    chosen, found = scores.argmax(axis=1), {}
    for number, name in enumerate(classes):
        own, truth = scores[:, number], targets[:, number]
        if result.task.form is Form.SINGLE_LABEL:
            wrongness = scores.max(axis=1) * truth * (chosen != number)
            rows = _worst(result, wrongness, 2 * MOST_OF_A_KIND)
            texts = {r: f"Taken for {classes[chosen[r]]}, {scores[r].max():.2f}" for r in rows}
        else:
            alarms = _worst(result, (own - 0.5) * (1 - truth), MOST_OF_A_KIND)
            misses = _worst(result, (0.5 - own) * truth, MOST_OF_A_KIND)
            texts = {row: f"False alarm, {own[row]:.2f}" for row in alarms}
            texts |= {row: f"Missed, {own[row]:.2f}" for row in misses}
        if texts:
            found[name] = _mistakes_at(result, texts)
    return found


def _mistakes_at(result: Result, text_of_row: dict[int, str]) -> list[Mistake]:
    clip_ids, times_s = result.predictions.clip_ids, result.predictions.times_s
    return [
        Mistake(clip_ids[row], None if times_s is None else float(times_s[row]), text)
        for row, text in text_of_row.items()
    ]


def _worst(result: Result, wrongness: Floats, most: int) -> list[int]:
    """The rows with the greatest values above zero, and only one from each clip."""
    rows = [each.start + int(wrongness[each].argmax()) for each in result.clip_rows]
    rows.sort(key=lambda row: -wrongness[row])
    return [row for row in rows[:most] if wrongness[row] > 0]
