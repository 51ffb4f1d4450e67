"""What the page says of one run, or of a two-stream pair."""

from dataclasses import dataclass, field

import numpy as np

from mlbcli.core.timeline import spread_steps
from mlbcli.experiments.results import Result, StreamGroup
from mlbcli.models.heads.catalogue import HEADS
from mlbcli.models.metrics.events import step_edges
from mlbcli.models.metrics.probabilities import are_probabilities
from mlbcli.models.tasks import Form
from mlbcli.output.report import charts
from mlbcli.output.report.charts import Chart
from mlbcli.output.report.mistakes import Mistake, mistakes
from mlbcli.output.report.moments import Moment, Moments
from mlbcli.output.result_tables import result_tables
from mlbcli.output.table import Table

STRIP_FRAMES = 8
_TIMELINES = 3


@dataclass(frozen=True)
class Strip:
    chart: Chart
    frames: list[Moment]


@dataclass
class Section:
    anchor: str
    title: str
    tables: list[Table]
    charts: list[Chart] = field(default_factory=list)
    strips: list[Strip] = field(default_factory=list)
    timelines: list[Chart] = field(default_factory=list)
    mistakes: dict[str, list[tuple[Mistake, Moment | None]]] = field(default_factory=dict)


def make_section(anchor: str, group: StreamGroup, moments: Moments) -> Section:
    result = group.results[-1]
    predictions, classes = result.predictions, result.card.classes
    scores = predictions.scores
    section = Section(anchor, result.name, list(result_tables(group)))
    if result.task.form is Form.REGRESSION:
        section.charts.append(charts.speeds(scores[:, 0], predictions.targets[:, 0]))
    elif predictions.targets.any():
        section.charts.append(charts.precision_curves(scores, predictions.targets, classes))
        if are_probabilities(scores):
            section.charts.append(charts.reliability(result.task.form, scores, predictions.targets))
    trained = [run for run in group.runs if not run.card.settings.is_outside]
    titles = ("Loss, RGB", "Loss, flow") if group.two_stream else ("Loss",)
    section.charts += map(charts.losses, titles, (run.card for run in trained))

    # The test clips with the most classes in them have the most to show.
    richest = sorted(
        result.clip_rows, key=lambda rows: -predictions.targets[rows].any(axis=0).sum()
    )
    if (times_s := predictions.times_s) is not None:
        for rows in richest[:_TIMELINES]:
            curves = step_edges(times_s[rows]), scores[rows], predictions.targets[rows]
            clip_id = predictions.clip_ids[rows.start]
            section.timelines.append(charts.timeline(clip_id, *curves, classes))
    if (head := HEADS.get(result.card.settings.head)) and head.has_filters:
        for run in trained:
            section.strips += _strips(run, result, richest[0], moments)
    # A stale run's clips may since have moved, so their frames could be of other moments.
    section.mistakes = {
        heading: [(m, None if result.is_stale else moments.at(m.clip_id, m.time_s)) for m in own]
        for heading, own in mistakes(result).items()
    }
    return section


def _strips(run: Result, shown: Result, rows: slice, moments: Moments) -> list[Strip]:
    # Only now, since torch takes seconds to import.
    from mlbcli.experiments.trained import TrainedRun
    from mlbcli.output.report.learnt_filters import learnt_filters

    predictions, strips = shown.predictions, []
    clip = moments.clips.get(clip_id := predictions.clip_ids[rows.start])
    for filters in learnt_filters(TrainedRun(run.folders[0]), rows.stop - rows.start):
        times_s = np.empty(0)
        if filters.slides and predictions.times_s is not None:
            window = next(iter(filters.curves.values())).shape[1]
            busiest = int(predictions.targets[rows].sum(axis=1).argmax())
            times_s = predictions.times_s[rows][busiest : busiest + window]
        elif clip:
            times_s = spread_steps(run.card.window.start_s(clip), clip.end_s, STRIP_FRAMES)
        frames = [moment for at in times_s.tolist() if (moment := moments.at(clip_id, at))]
        span = "a sliding window" if filters.slides else "the whole clip"
        strips.append(
            Strip(charts.filters(f"{filters.title}, over {span}", filters.curves), frames)
        )
    return strips
