"""Tables 1 to 8, with our figures beside the paper's."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from mlbcli.annotations.mlb_youtube import PAPER_SUPPORT
from mlbcli.core.options import ACTIVITIES, Kind
from mlbcli.experiments.results import Comparison, Result, compare
from mlbcli.experiments.runs import RunFolder
from mlbcli.models.tasks import Form
from mlbcli.output.result_tables import METRIC_TITLES, STREAM_TITLES, bounds, figure, notes
from mlbcli.output.table import Table
from mlbcli.running.selection import select_clips
from mlbcli.stages.train.stage import TrainRequest
from mlbcli.store.layout import Store
from mlbcli.workflows.paper import published
from mlbcli.workflows.paper.pose_rows import NOT_RUN, pose_table
from mlbcli.workflows.paper.published import EXPERIMENTS, POSE_ROWS, Experiment, PoseRow
from mlbcli.workflows.paper.reproduction import Reproduction

_LETTERS = {"window": "L", "filters": "M", "gaussians": "N"}
_SECOND_METRICS = {"map": "map_frequent", "accuracy": "balanced_accuracy", "rmse": "mae"}

# The runs of each row that could be made, by backbone and head.
Rows = dict[tuple[str, str], Comparison | None]


class PaperTables:
    def __init__(self, store: Store, request: Reproduction, runs: dict[TrainRequest, str]) -> None:
        self.store, self.request, self.runs = store, request, runs
        self.result, self.comparison = cache(self._result), cache(self._comparison)

    def _result(self, run: TrainRequest) -> Result | None:
        name = self.runs.get(run)
        return Result.of(RunFolder(self.store.run_folder(name))) if name else None

    def _comparison(self, *runs: TrainRequest) -> Comparison | None:
        results = list(filter(None, map(self.result, runs)))
        return next((each for each in compare(results) if each.two_stream), None)

    def rows(self, experiment: Experiment) -> Rows:
        return {
            row: self.comparison(*self.request.runs(experiment, *row))
            for row in self.request.rows(experiment)
        }

    def pose_results(self, number: int) -> dict[PoseRow, Result | None]:
        return {row: self.result(self.request.pose_run(row)) for row in POSE_ROWS.get(number, ())}

    def tables(self, number: int) -> list[Table]:
        if number == 1:
            tables = [self._class_counts()]
        elif number == 3:
            tables = [_parameter_counts()]
        elif number == published.SECOND_PAPER:
            title = f"{published.SECOND_TITLE}, {self.request.split} split"
            tables = [pose_table(title, self.pose_results(number))]
        else:
            tables = self._results(EXPERIMENTS[number])
            tables += [pose_table("", self.pose_results(number))] if number in POSE_ROWS else []
        synthetic = "SYNTHETIC " * (self.store.is_synthetic and number != 3)
        tables[0].title = f"{synthetic}Table {number}: {tables[0].title}"
        return tables

    def _class_counts(self) -> Table:
        clips = select_clips(self.store.indexed_clips().values(), self.request.job.selection)
        counts = Counter(
            label for c in clips if c.kind == Kind.SEGMENTED for label in c.labels or ()
        )
        counts["no activity"] = sum(clip.kind == Kind.NEGATIVE for clip in clips)
        paper = {"no activity": published.PAPER_NEGATIVES, **PAPER_SUPPORT}
        rows = [
            [name, f"{counts[name]:,}", f"{paper[name]:,}" if name in paper else ""]
            for name in paper | counts
        ]
        return Table(
            "Clips of each activity", ["Activity", "Here", "Paper"], rows, [published.WHY_DIFFERENT]
        )

    def _results(self, experiment: Experiment) -> list[Table]:
        rows = self.rows(experiment)
        fused = [each.two_stream for each in rows.values() if each and each.two_stream]
        title = f"{experiment.title}, {self.request.split} split"
        if not fused:
            return [
                Table(title, ["Method", "Result"], [[f"{b}, {head}", NOT_RUN] for b, head in rows])
            ]
        tables = (
            _per_class(experiment, rows, fused[0])
            if experiment.per_class
            else [_streams(experiment, rows, fused[0])]
        )
        tables[0].title = title
        tables.append(_intervals(experiment, rows, fused[0]))
        if fused[0].task.form is not Form.REGRESSION and not experiment.per_class:
            unit = "events" if fused[0].task.per_step else "clips"
            support = zip(fused[0].card.classes, fused[0].support, strict=True)
            tables[-1].notes.append(
                f"Test {unit}: {', '.join(f'{name} {n:,}' for name, n in support)}."
            )
        tables[-1].notes += [*notes(fused), published.WHY_DIFFERENT]
        if (ours := self.request.backbone) and (
            theirs := experiment.nearest_backbone(ours)
        ) != ours:
            tables[-1].notes.append(
                f"The paper did not use {ours}; its figures here are for {theirs}."
            )
        return tables


def _by_backbone(
    rows: Rows,
) -> Iterator[tuple[list[str] | None, tuple[str, str], Comparison | None]]:
    """Each row, with a heading before the first of each backbone."""
    last = None
    for (backbone, head), comparison in rows.items():
        yield [backbone] if backbone != last else None, (backbone, head), comparison
        last = backbone


def _padded(rows: list[list[str]], columns: list[str]) -> Table:
    return Table("", columns, [row + [""] * (len(columns) - len(row)) for row in rows])


def _streams(experiment: Experiment, rows: Rows, first: Result) -> Table:
    metric = experiment.metric
    body = [
        [
            "No video",
            *[figure(metric, first.baseline.overall[metric])] * 3,
            *map(str, experiment.chance),
        ]
    ]
    for heading, key, comparison in _by_backbone(rows):
        ours = (
            [figure(metric, r.scores.overall[metric]) for r in comparison.results]
            if comparison
            else [NOT_RUN] * 3
        )
        paper = " / ".join(map(str, experiment.figures_for(*key)))
        body += [*filter(None, [heading]), [f"  {key[1]}", *ours, paper]]
    has_streams = any(len(figures) > 1 for figures in experiment.figures.values())
    return _padded(
        body, ["Method", *STREAM_TITLES, "Paper: RGB / Flow / Two" if has_streams else "Paper"]
    )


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
            fused = (comparison := rows[backbone, head]) and comparison.two_stream
            ours = (
                [figure("ap", v) for v in fused.scores.by_class["ap"]]
                if fused
                else [NOT_RUN] * len(classes)
            )
            columns.append([head, *ours])
            if paper := dict(zip(ACTIVITIES, experiment.figures_for(backbone, head), strict=False)):
                columns.append(["Paper", *(str(paper.get(name, "")) for name in classes)])
        header, *body = map(list, zip(*columns, strict=True))
        tables.append(Table("", header, body))
    return tables


def _intervals(experiment: Experiment, rows: Rows, first: Result) -> Table:
    metric, second = experiment.metric, _SECOND_METRICS[experiment.metric]
    body = [["No video", "", figure(second, first.baseline.overall[second])]]
    for heading, (_, head), comparison in _by_backbone(rows):
        cells = [NOT_RUN]
        if fused := comparison and comparison.two_stream:
            overall = fused.scores.overall
            cells = [
                bounds(metric, overall[metric]),
                figure(second, overall[second]),
                f"{fused.clips_scored:,}",
                f"{fused.clips_missing:,}",
            ]
        body += [*filter(None, [heading]), [f"  {head}", *cells]]
    return _padded(body, ["Two-stream", "95% interval", METRIC_TITLES[second], "Clips", "Left out"])


def _parameter_counts() -> Table:
    import torch

    from mlbcli.models.heads import CLIP_HEADS

    rows = []
    for head, (width, classes), options, paper in published.PARAMETERS:
        with torch.device("meta"):
            models = CLIP_HEADS[head](2048, 8), CLIP_HEADS[head](width, classes, **options)
        ours, matched = (f"{sum(p.numel() for p in model.parameters()):,}" for model in models)
        settings = ", ".join(
            [f"D {width}", f"C {classes}", *(f"{_LETTERS[k]} {v}" for k, v in options.items())]
        )
        rows.append([head, ours, *([matched, settings] if options else ["", ""]), paper])
    note = "Our defaults at D 2048 and C 8. Two published counts fit only other settings."
    return Table(
        "Parameters of each head",
        ["Head", "Ours", "Other count", "Its settings", "Paper"],
        rows,
        [note],
    )
