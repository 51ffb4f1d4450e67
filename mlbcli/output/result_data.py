"""Results for programs: JSON objects and tidy rows, unrounded and from 0 to 1."""

from collections.abc import Iterator
from typing import Any

from mlbcli.core.names import Grouping
from mlbcli.experiments.results import Result, StreamGroup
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
_FIGURE_COLUMNS = (
    "metric",
    "class",
    "support",
    "value",
    "low",
    "high",
    "baseline",
    "pitcher_baseline",
)


def _metrics(scores: Scores, classes: list[str]) -> dict[str, Any]:
    metrics: dict[str, Any] = {name: point(values) for name, values in scores.overall.items()}
    for name, values in scores.by_class.items():
        metrics[name] = dict(zip(classes, map(point, values), strict=True))
    return metrics | ({"confusion": scores.confusion} if scores.confusion else {})


def _all_metrics(result: Result) -> dict[str, Any]:
    classes, by_pitcher = result.card.classes, result.pitcher_baseline
    return {
        "support": dict(zip(classes, result.support, strict=True)),
        "metrics": _metrics(result.scores, classes),
        "intervals": {name: interval(values) for name, values in result.scores.overall.items()},
        "baseline": _metrics(result.baseline, classes),
        "pitcher_baseline": by_pitcher and _metrics(by_pitcher, classes),
    }


def result_object(result: Result, by: Grouping | None = None) -> dict[str, Any]:
    card, settings = result.card, result.card.settings
    described = {
        "run": result.name,
        "task": settings.task,
        "head": settings.head,
        "features": " + ".join(folder.card.settings.features.name for folder in result.folders),
        "split": settings.split,
        "epochs": settings.epochs,
        "recipe": settings.recipe,
        "seed": settings.seed,
        **{
            name: getattr(settings, name)
            for name in ("lr", "batch_size", "hidden", "dropout", "folds", "until")
        },
        "stale": result.is_stale,
        "synthetic": card.synthetic,
        "classes": card.classes,
        "clips_scored": result.clips_scored,
        "clips_missing": result.clips_missing,
        "training_clips_missing": result.training_clips_missing,
        "clips_dropped": card.dropped,
        "test_clips_overlapping_training": card.test_clips_overlapping_training,
        "test_games": result.test_games,
        "clips_without_game": result.roster.clips_without_game,
        **_all_metrics(result),
    }
    if by:
        described["by"] = {
            name: {"clips_scored": own.clips_scored, **_all_metrics(own)}
            for name, own in result.by(by).items()
        }
    return described


def run_objects(groups: list[StreamGroup], by: Grouping | None = None) -> list[dict[str, Any]]:
    """One object a run. Both runs of a pair hold their fusion under `two_stream`."""
    objects = []
    for each in groups:
        fused = {"two_stream": result_object(each.two_stream, by)} if each.two_stream else {}
        objects += [result_object(run, by) | fused for run in each.runs]
    return objects


def tidy_rows(groups: list[StreamGroup], by: Grouping | None = None) -> list[list[object]]:
    """With `by`, a last column names each row's game or pitcher, and is empty for all of them."""
    header = [*_RUN_COLUMNS, *_FIGURE_COLUMNS, *([by.value] if by else [])]
    rows: list[list[object]] = [list(header)]
    for result in (result for each in groups for result in each.results):
        described = result_object(result)
        for name, own in {"": result, **(result.by(by) if by else {})}.items():
            counts = {"clips_scored": own.clips_scored, "clips_missing": None} if name else {}
            run = [(described | counts)[column] for column in _RUN_COLUMNS]
            rows += [[*run, *figures, name][: len(header)] for figures in _figures(own)]
    return rows


def _figures(result: Result) -> Iterator[list[object]]:
    described = _all_metrics(result)
    guesses = described["baseline"], described["pitcher_baseline"]
    for name, values in result.scores.overall.items():
        yield [name, None, None, *_value_and_bounds(values), *(g and g[name] for g in guesses)]
    for name, per_class in result.scores.by_class.items():
        for label, support, own in zip(result.card.classes, result.support, per_class, strict=True):
            guessed = (guess and guess[name][label] for guess in guesses)
            yield [name, label, support, *_value_and_bounds(own), *guessed]


def _value_and_bounds(values: Floats) -> tuple[float | None, ...]:
    return point(values), *(interval(values) or (None, None))
