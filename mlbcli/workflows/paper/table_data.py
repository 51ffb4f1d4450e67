"""The paper's tables for programs: JSON objects and tidy rows, with unrounded figures."""

from collections.abc import Iterator
from typing import Any

from mlbcli.core.names import ACTIVITIES, POSE
from mlbcli.experiments.results import StreamGroup
from mlbcli.output.result_data import result_object, tidy_rows
from mlbcli.workflows.paper.published import EXPERIMENTS, PARAMETERS, Experiment
from mlbcli.workflows.paper.tables import PaperTables, parameter_counts

Record = dict[object, object]
_STREAM_KEYS = ("rgb", "flow", "two_stream")


def table_object(paper: PaperTables, number: int) -> dict[str, Any]:
    """The printed tables, and under `results` each row's runs for each seed, as in `mlb eval`."""
    results: list[dict[str, Any]] = []
    row: dict[str, Any]
    if experiment := EXPERIMENTS.get(number):
        for key, seeds in paper.rows(experiment).items():
            row = {"backbone": key[0], "head": key[1], "paper": experiment.figures.get(key)}
            runs = (
                zip(_STREAM_KEYS, map(result_object, each.results), strict=True) for each in seeds
            )
            results += [row | dict(own) for own in runs] or [row]
    for pose_row, own in paper.pose_results(number).items():
        figures = pose_row.paper and (pose_row.paper,)
        row = {"backbone": POSE, "head": pose_row.head, "paper": figures}
        results += [row | {POSE: result_object(result)} for result in own] or [row]
    tables = [
        {"title": table.title, "columns": table.columns, "rows": table.rows, "notes": table.notes}
        for table in paper.tables(number)
    ]
    return {"table": number, "tables": tables, "results": results}


def table_rows(paper: PaperTables, numbers: tuple[int, ...]) -> list[list[object]]:
    """One row a figure, as `mlb eval` gives them, with its table and the paper's figure."""
    *scored, pitcher_baseline = tidy_rows([])[0]
    columns = [*scored, "paper", pitcher_baseline]
    rows: list[list[object]] = [["table", *columns]]
    for number in numbers:
        rows += ([number, *map(record.get, columns)] for record in _records(paper, number))
    return rows


def _records(paper: PaperTables, number: int) -> Iterator[Record]:
    if number == 1:
        for name, ours, stated in paper.class_counts():
            yield {"class": name, "metric": "clips", "value": ours, "paper": stated}
    elif number == 3:
        for head, size, options, rounded in PARAMETERS:
            ours, _ = parameter_counts(head, *size, options)
            yield {"head": head, "metric": "parameters", "value": ours, "paper": rounded}
    elif number in EXPERIMENTS:
        yield from _scores(paper, EXPERIMENTS[number])
    yield from _pose_scores(paper, number)


def _tidy_records(group: StreamGroup) -> list[Record]:
    columns, *rows = tidy_rows([group])
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _scores(paper: PaperTables, experiment: Experiment) -> Iterator[Record]:
    for key, seeds in paper.rows(experiment).items():
        for group in seeds:
            stated = _paper_figures(experiment, key, group)
            for record in _tidy_records(group):
                figure = stated.get((record["run"], record["metric"], record["class"]))
                yield record | {"paper": figure}


def _pose_scores(paper: PaperTables, number: int) -> Iterator[Record]:
    for pose_row, seeds in paper.pose_results(number).items():
        for result in seeds:
            stated = round(pose_row.paper / 100, 4) if pose_row.paper else None
            for record in _tidy_records(StreamGroup([result])):
                yield record | {"paper": stated if record["metric"] == "accuracy" else None}


def _paper_figures(
    experiment: Experiment, key: tuple[str, str], group: StreamGroup
) -> dict[tuple[object, ...], float]:
    """By run, metric and class, on the scale of our unrounded figures."""
    runs = [result.name for result in group.results]
    figures = experiment.figures.get(key, ())
    keys: list[tuple[object, ...]]
    if experiment.per_class:
        keys = [(runs[-1], "ap", name) for name in ACTIVITIES]
    else:
        keys = [(run, experiment.metric, None) for run in runs[-len(figures) :]]
    scale = 1 if experiment.metric == "rmse" else 100
    return {key: round(value / scale, 4) for key, value in zip(keys, figures, strict=False)}
