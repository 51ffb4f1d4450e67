"""The paper's tables for programs: JSON objects and tidy rows, with unrounded figures."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from mlbcli.core.options import ACTIVITIES, POSE
from mlbcli.experiments.results import Comparison
from mlbcli.output.result_data import result_object, tidy_rows
from mlbcli.workflows.paper.published import EXPERIMENTS, SECOND_PAPER, Experiment
from mlbcli.workflows.paper.tables import PaperTables

Record = dict[object, object]


def table_object(paper: PaperTables, number: int) -> dict[str, Any]:
    """The printed tables, and under `results` each row's runs as `mlb eval` gives them."""
    results: list[dict[str, Any]] = []
    if experiment := EXPERIMENTS.get(number):
        for key, comparison in paper.rows(experiment).items():
            runs = map(result_object, comparison.results if comparison else ())
            row: dict[str, Any] = {
                "backbone": key[0],
                "head": key[1],
                "paper": experiment.figures.get(key),
            }
            results.append(row | dict(zip(("rgb", "flow", "two_stream"), runs, strict=False)))
    for pose_row, result in paper.pose_results(number).items():
        figures = pose_row.paper and (pose_row.paper,)
        row = {"backbone": POSE, "head": pose_row.head, "paper": figures}
        results.append(row | ({POSE: result_object(result)} if result else {}))
    return {"table": number, "tables": list(map(asdict, paper.tables(number))), "results": results}


def table_rows(paper: PaperTables, numbers: tuple[int, ...]) -> list[list[object]]:
    """One row a figure, as `mlb eval` gives them, with its table and the paper's figure."""
    columns = [*tidy_rows([])[0], "paper"]
    rows: list[list[object]] = [["table", *columns]]
    for number in numbers:
        records = list(_pose_scores(paper, number))
        if number in EXPERIMENTS:
            records = [*_scores(paper, EXPERIMENTS[number]), *records]
        elif number != SECOND_PAPER:
            records = list(_counts(paper, number))
        rows += ([number, *map(record.get, columns)] for record in records)
    return rows


def _counts(paper: PaperTables, number: int) -> Iterator[Record]:
    name, metric = ("class", "clips") if number == 1 else ("head", "parameters")
    for row in paper.tables(number)[0].rows:
        ours, stated = (cell.replace(",", "") for cell in (row[1], row[-1]))
        yield {name: row[0], "metric": metric, "value": ours, "paper": stated}


def _scores(paper: PaperTables, experiment: Experiment) -> Iterator[Record]:
    for key, comparison in paper.rows(experiment).items():
        if comparison:
            columns, *rows = tidy_rows([comparison])
            stated = _paper_figures(experiment, key, comparison)
            for record in (dict(zip(columns, row, strict=True)) for row in rows):
                figure = stated.get((record["run"], record["metric"], record["class"]))
                yield record | {"paper": figure}


def _pose_scores(paper: PaperTables, number: int) -> Iterator[Record]:
    for pose_row, result in paper.pose_results(number).items():
        columns, *rows = tidy_rows([Comparison([result])] if result else [])
        for record in (dict(zip(columns, row, strict=True)) for row in rows):
            is_stated = pose_row.paper and record["metric"] == "accuracy"
            yield record | {"paper": round((pose_row.paper or 0) / 100, 4) if is_stated else None}


def _paper_figures(
    experiment: Experiment, key: tuple[str, str], comparison: Comparison
) -> dict[tuple[object, ...], float]:
    """By run, metric and class, on the scale of our unrounded figures."""
    runs = [result.name for result in comparison.results]
    figures = experiment.figures.get(key, ())
    keys: list[tuple[object, ...]] = [
        (run, experiment.metric, None) for run in runs[-len(figures) :]
    ]
    if experiment.per_class:
        keys = [(runs[-1], "ap", name) for name in ACTIVITIES]
    scale = 1 if experiment.metric == "rmse" else 100
    return {key: round(value / scale, 4) for key, value in zip(keys, figures, strict=False)}
