"""Tables 1 to 8, with our figures beside the paper's."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np

from mlbcli.annotations.mlb_youtube import PAPER_SUPPORT
from mlbcli.core.names import ACTIVITIES, Kind
from mlbcli.core.options import TrainRequest
from mlbcli.experiments.ranking import Entry, Ranking, by_test_clips
from mlbcli.experiments.results import Result, StreamGroup, pair_streams
from mlbcli.experiments.runs import RunFolder
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.models.heads.catalogue import HEADS
from mlbcli.models.tasks import Form
from mlbcli.output.ranking_tables import mean_and_sd, over_seeds, ranking_table
from mlbcli.output.result_tables import (
    METRIC_TITLES,
    PITCHER_ONLY,
    STREAM_TITLES,
    bounds,
    figure,
    notes,
    pitcher_figure,
)
from mlbcli.output.table import Table
from mlbcli.running.selection import select_clips
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot
from mlbcli.workflows.paper import published
from mlbcli.workflows.paper.pose_rows import NOT_RUN, pose_table
from mlbcli.workflows.paper.published import EXPERIMENTS, POSE_ROWS, Experiment, PoseRow
from mlbcli.workflows.paper.reproduction import Reproduction

_LETTERS = {"window": "L", "filters": "M", "gaussians": "N"}
_SECOND_METRICS = {"map": "map_frequent", "accuracy": "balanced_accuracy", "rmse": "mae"}

# By backbone and head, the runs of each seed that could be made.
Rows = dict[tuple[str, str], list[StreamGroup]]


class PaperTables:
    def __init__(self, store: Store, request: Reproduction, runs: dict[TrainRequest, str]) -> None:
        self.store, self.request, self.runs = store, request, runs
        self.experiments = Experiments(Snapshot(store))
        self.result, self.group = cache(self._result), cache(self._comparison)

    def _result(self, run: TrainRequest) -> Result | None:
        name = self.runs.get(run)
        return Result.of(RunFolder(self.store.run_folder(name)), self.experiments) if name else None

    def _comparison(self, *runs: TrainRequest) -> StreamGroup | None:
        results = list(filter(None, map(self.result, runs)))
        return next((each for each in pair_streams(results) if each.two_stream), None)

    def rows(self, experiment: Experiment) -> Rows:
        request, rows = self.request, {}
        for row in request.rows(experiment):
            made = (self.group(*request.runs(experiment, *row, seed)) for seed in request.seeds)
            rows[row] = list(filter(None, made))
        return rows

    def pose_results(self, number: int) -> dict[PoseRow, list[Result]]:
        request, results = self.request, {}
        for row in POSE_ROWS.get(number, ()):
            made = (self.result(request.pose_run(row, seed)) for seed in request.seeds)
            results[row] = list(filter(None, made))
        return results

    def tables(self, number: int) -> list[Table]:
        if number == 1:
            tables = [self._class_table()]
        elif number == 3:
            tables = [_parameter_table()]
        elif number == published.SECOND_PAPER:
            title = f"{published.SECOND_TITLE}, {self.request.training.split} split"
            tables = [pose_table(title, self.pose_results(number))]
        else:
            tables = self._results(EXPERIMENTS[number])
            if number in POSE_ROWS:
                tables.append(pose_table("", self.pose_results(number)))
        synthetic = "SYNTHETIC " if self.store.is_synthetic and number != 3 else ""
        tables[0].title = f"{synthetic}Table {number}: {tables[0].title}"
        return tables

    def class_counts(self) -> list[tuple[str, int, int | None]]:
        """Each activity, with its number of clips here and in the paper."""
        clips = select_clips(self.store.indexed_clips().values(), self.request.job.selection)
        counts = Counter(
            label for c in clips if c.kind == Kind.SEGMENTED for label in c.labels or ()
        )
        counts["no activity"] = sum(clip.kind == Kind.NEGATIVE for clip in clips)
        paper = {"no activity": published.PAPER_NEGATIVES, **PAPER_SUPPORT}
        return [(name, counts[name], paper.get(name)) for name in paper | counts]

    def _class_table(self) -> Table:
        rows = [
            [name, f"{ours:,}", "" if stated is None else f"{stated:,}"]
            for name, ours, stated in self.class_counts()
        ]
        columns = ["Activity", "Here", "Paper"]
        return Table("Clips of each activity", columns, rows, [published.WHY_DIFFERENT])

    def _results(self, experiment: Experiment) -> list[Table]:
        rows = self.rows(experiment)
        fused = [each.results[-1] for seeds in rows.values() for each in seeds]
        title = f"{experiment.title}, {self.request.training.split} split"
        if not fused:
            body = [[f"{backbone}, {head}", NOT_RUN] for backbone, head in rows]
            return [Table(title, ["Method", "Result"], body)]
        first = fused[0]
        if experiment.per_class:
            tables = _per_class(experiment, rows, first)
        else:
            tables = [_streams(experiment, rows, first)]
        tables[0].title = title
        last = _intervals(experiment, rows, first)
        if first.task.form is not Form.REGRESSION and not experiment.per_class:
            unit = "events" if first.task.per_step else "clips"
            support = zip(first.card.classes, first.support, strict=True)
            last.notes.append(f"Test {unit}: {', '.join(f'{name} {n:,}' for name, n in support)}.")
        last.notes += [*notes(fused), published.WHY_DIFFERENT]
        ours = self.request.backbone
        if ours and (theirs := experiment.nearest_backbone(ours)) != ours:
            last.notes.append(f"The paper did not use {ours}; its figures here are for {theirs}.")
        rankings = []
        if len(self.request.seeds) > 1 and not experiment.per_class:
            rankings = [Ranking(results, experiment.metric) for results in by_test_clips(fused)]
        return [
            *tables,
            last,
            *(replace(ranking_table(each), title="", notes=[]) for each in rankings),
        ]


def _by_backbone(
    columns: list[str], no_video: list[str], cells: dict[tuple[str, str], list[str]]
) -> Table:
    """The baseline, and then each backbone as a heading over the rows of its heads."""
    body = [["No video", *no_video]]
    for backbone, keys in groupby(cells, lambda key: key[0]):
        body += [[backbone], *([f"  {key[1]}", *cells[key]] for key in keys)]
    return Table("", columns, [row + [""] * (len(columns) - len(row)) for row in body])


def _by_stream(seeds: list[StreamGroup]) -> list[Entry]:
    """RGB, flow and their fusion, each over the seeds."""
    return [Entry.of(list(own)) for own in zip(*(each.results for each in seeds), strict=True)]


def _streams(experiment: Experiment, rows: Rows, first: Result) -> Table:
    metric, cells = experiment.metric, {}
    for key, seeds in rows.items():
        ours = [mean_and_sd(entry, metric) for entry in _by_stream(seeds)]
        ours = ours or [NOT_RUN] * len(STREAM_TITLES)
        cells[key] = [*ours, " / ".join(map(str, experiment.figures_for(*key)))]
    chance = [figure(metric, first.baseline.overall[metric])] * len(STREAM_TITLES)
    has_streams = any(len(figures) > 1 for figures in experiment.figures.values())
    columns = ["Method", *STREAM_TITLES, "Paper: RGB / Flow / Two" if has_streams else "Paper"]
    table = _by_backbone(columns, [*chance, *map(str, experiment.chance)], cells)
    if first.pitcher_baseline:
        guessed = [pitcher_figure(metric, first)] * len(STREAM_TITLES)
        table.rows.insert(1, [PITCHER_ONLY, *guessed, ""])
    return table


def _per_class(experiment: Experiment, rows: Rows, first: Result) -> list[Table]:
    """A table for each backbone, with the paper's column after each of ours."""
    classes, tables = first.card.classes, []
    for backbone in dict.fromkeys(backbone for backbone, _ in rows):
        columns = [
            [backbone, *classes],
            ["Test clips", *map(str, first.support)],
            ["No video", *(figure("ap", values) for values in first.baseline.by_class["ap"])],
        ]
        for head in experiment.heads:
            ours = [NOT_RUN] * len(classes)
            if seeds := rows[backbone, head]:
                by_seed = np.array([each.results[-1].scores.by_class["ap"][:, 0] for each in seeds])
                ours = [over_seeds("ap", values) for values in by_seed.T]
            columns.append([head, *ours])
            if paper := dict(zip(ACTIVITIES, experiment.figures_for(backbone, head), strict=False)):
                columns.append(["Paper", *(str(paper.get(name, "")) for name in classes)])
        header, *body = map(list, zip(*columns, strict=True))
        tables.append(Table("", header, body))
    return tables


def _intervals(experiment: Experiment, rows: Rows, first: Result) -> Table:
    metric, second = experiment.metric, _SECOND_METRICS[experiment.metric]
    cells = {key: [NOT_RUN] for key in rows}
    for key, seeds in rows.items():
        if seeds:
            entry, fused = _by_stream(seeds)[-1], seeds[0].results[-1]
            scores = [bounds(metric, entry.resampled(metric)), mean_and_sd(entry, second)]
            cells[key] = [*scores, f"{fused.clips_scored:,}", f"{fused.clips_missing:,}"]
    columns = ["Two-stream", "95% interval", METRIC_TITLES[second], "Clips", "Left out"]
    return _by_backbone(columns, ["", figure(second, first.baseline.overall[second])], cells)


def parameter_counts(head: str, width: int, classes: int, options: dict[str, int]) -> list[int]:
    """The head's number of parameters with our defaults, and with these settings."""
    import torch

    make = HEADS[head].for_clips
    assert make, "Table 3 has only heads for clips."
    with torch.device("meta"):
        models = make(2048, 8), make(width, classes, **options)
    return [sum(p.numel() for p in model.parameters()) for model in models]


def _parameter_table() -> Table:
    rows = []
    for head, (width, classes), options, paper in published.PARAMETERS:
        ours, matched = parameter_counts(head, width, classes, options)
        letters = {"D": width, "C": classes} | {_LETTERS[name]: n for name, n in options.items()}
        settings = ", ".join(f"{letter} {n}" for letter, n in letters.items())
        other = [f"{matched:,}", settings] if options else ["", ""]
        rows.append([head, f"{ours:,}", *other, paper])
    columns = ["Head", "Ours", "Other count", "Its settings", "Paper"]
    note = "Our defaults at D 2048 and C 8. Two published counts fit only other settings."
    return Table("Parameters of each head", columns, rows, [note])
