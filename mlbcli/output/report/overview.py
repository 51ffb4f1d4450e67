"""The order of the runs, and the tables that open the page."""

from collections import defaultdict

from mlbcli.experiments.ranking import Ranking, by_test_clips, without_stale
from mlbcli.experiments.results import StreamGroup
from mlbcli.models.metrics.bootstrap import point
from mlbcli.models.tasks import TASKS, Form
from mlbcli.output.ranking_tables import ranking_table
from mlbcli.output.table import Table


def ranked(groups: list[StreamGroup]) -> dict[str, list[StreamGroup]]:
    """By task, with the best test score first and stale runs last."""

    def rank(group: StreamGroup) -> tuple[bool, float]:
        result = group.results[-1]
        main_score, *_ = result.scores.overall.values()
        value = point(main_score) or 0
        return result.is_stale, value if result.task.form is Form.REGRESSION else -value

    by_task = defaultdict(list)
    for group in sorted(groups, key=rank):
        by_task[group.runs[0].task.name].append(group)
    return {task: by_task[task] for task in TASKS if task in by_task}


def overviews(groups: list[StreamGroup]) -> list[tuple[Table, list[int | None]]]:
    """The tables of `mlb compare`. Each row has the identity of its first run's group."""
    owners = {folder: id(each) for each in groups for run in each.runs for folder in run.folders}
    results = without_stale([result for each in groups for result in each.results])
    return [
        (
            ranking_table(ranking),
            [owners[e.results[0].folders[0]] if e.results else None for e in ranking.entries],
        )
        for ranking in map(Ranking, by_test_clips(results))
    ]
