"""Results for programs: JSON objects and tidy rows, unrounded and from 0 to 1."""

from typing import Any

from mlbcli.experiments.results import Comparison, Result
from mlbcli.models.metrics.bootstrap import Floats, interval, point
from mlbcli.models.metrics.scores import Scores

_RUN_COLUMNS = (
    "run",
    "task",
    "head",
    "features",
    "split",
    "epochs",
    "stale",
    "synthetic",
    "clips_scored",
    "clips_missing",
    "test_clips_overlapping_training",
)


def _metrics(scores: Scores, classes: list[str]) -> dict[str, Any]:
    metrics: dict[str, Any] = {name: point(values) for name, values in scores.overall.items()}
    for name, values in scores.by_class.items():
        metrics[name] = dict(zip(classes, map(point, values), strict=True))
    return metrics | ({"confusion": scores.confusion} if scores.confusion else {})


def result_object(result: Result) -> dict[str, Any]:
    card, settings = result.card, result.card.settings
    return {
        "run": result.name,
        "task": settings.task,
        "head": settings.head,
        "features": " + ".join(folder.card.settings.features.name for folder in result.folders),
        "split": settings.split,
        "epochs": settings.epochs,
        "recipe": settings.recipe,
        "seed": settings.seed,
        "stale": result.is_stale,
        "synthetic": card.synthetic,
        "classes": card.classes,
        "clips_scored": result.clips_scored,
        "clips_missing": result.clips_missing,
        "training_clips_missing": result.training_clips_missing,
        "clips_dropped": card.dropped,
        "test_clips_overlapping_training": card.test_clips_overlapping_training,
        "test_games": result.games.weights.shape[1],
        "support": dict(zip(card.classes, result.support, strict=True)),
        "metrics": _metrics(result.scores, card.classes),
        "intervals": {name: interval(values) for name, values in result.scores.overall.items()},
        "baseline": _metrics(result.baseline, card.classes),
    }


def run_objects(comparisons: list[Comparison]) -> list[dict[str, Any]]:
    """One object a run. Both runs of a pair hold their fusion under `two_stream`."""
    objects = []
    for each in comparisons:
        fused = {"two_stream": result_object(each.two_stream)} if each.two_stream else {}
        objects += [result_object(run) | fused for run in each.runs]
    return objects


def tidy_rows(comparisons: list[Comparison]) -> list[list[object]]:
    rows: list[list[object]] = [
        [*_RUN_COLUMNS, "metric", "class", "support", "value", "low", "high", "baseline"]
    ]
    for result in (result for each in comparisons for result in each.results):
        described = result_object(result)
        run = [described[column] for column in _RUN_COLUMNS]
        baseline = described["baseline"]
        for name, values in result.scores.overall.items():
            rows.append([*run, name, None, None, *_value_and_bounds(values), baseline[name]])
        for name, per_class in result.scores.by_class.items():
            classes = zip(result.card.classes, result.support, per_class, strict=True)
            for label, support, values in classes:
                figures = *_value_and_bounds(values), baseline[name][label]
                rows.append([*run, name, label, support, *figures])
    return rows


def _value_and_bounds(values: Floats) -> tuple[float | None, ...]:
    return point(values), *(interval(values) or (None, None))
