"""One table for each task, with a row for each run and each two-stream pair."""

from collections import defaultdict

from mlbcli.experiments.results import Comparison, Result
from mlbcli.models.metrics.bootstrap import point
from mlbcli.models.tasks import TASKS, Form
from mlbcli.output.result_tables import (
    METRIC_TITLES,
    PITCHER_ONLY,
    bounds,
    figure,
    pitcher_figure,
    split_title,
)
from mlbcli.output.table import Table


def ranked(comparisons: list[Comparison]) -> dict[str, list[Comparison]]:
    """By task, with the best test score first and stale runs last."""

    def rank(comparison: Comparison) -> tuple[bool, float]:
        result = comparison.results[-1]
        main_score, *_ = result.scores.overall.values()
        value = point(main_score) or 0
        return result.is_stale, value if result.task.form is Form.REGRESSION else -value

    by_task = defaultdict(list)
    for comparison in sorted(comparisons, key=rank):
        by_task[comparison.runs[0].task.name].append(comparison)
    return {task: by_task[task] for task in TASKS if task in by_task}


def overview_table(task: str, results: list[Result]) -> Table:
    metric, second, *_ = results[0].scores.overall
    knows_pitchers = any(result.pitcher_baseline for result in results)
    rows = [
        [
            f"STALE {result.name}" if result.is_stale else result.name,
            result.card.settings.head,
            split_title(result),
            figure(metric, result.scores.overall[metric]),
            bounds(metric, result.scores.overall[metric]),
            figure(metric, result.baseline.overall[metric]),
            *([pitcher_figure(metric, result)] if knows_pitchers else []),
            figure(second, result.scores.overall[second]),
            f"{result.clips_scored:,}",
            f"{result.clips_missing:,}",
        ]
        for result in results
    ]
    guesses = ["No video", PITCHER_ONLY] if knows_pitchers else ["No video"]
    scores = [METRIC_TITLES[metric], "95% interval", *guesses, METRIC_TITLES[second]]
    return Table(task, ["Run", "Head", "Split", *scores, "Test clips", "Left out"], rows)
