"""The results on skeletons: Table 7's pose rows, and the second paper's three tasks."""

from itertools import compress

from mlbcli.experiments.ranking import Entry
from mlbcli.experiments.results import Result
from mlbcli.output.ranking_tables import mean_and_sd
from mlbcli.output.result_tables import PITCHER_ONLY, bounds, figure, notes, pitcher_figure
from mlbcli.output.table import Table
from mlbcli.workflows.paper.published import PoseRow

NOT_RUN = "not run"
_COLUMNS = (
    "Pose",
    "No video",
    PITCHER_ONLY,
    "Accuracy",
    "95% interval",
    "Clips",
    "Left out",
    "Paper",
)


def pose_table(title: str, results: dict[PoseRow, list[Result]]) -> Table:
    rows = []
    for row, seeds in results.items():
        cells = [NOT_RUN, "", NOT_RUN, "", "", ""]
        if seeds:
            entry, result = Entry.of(seeds), seeds[0]
            no_video = figure("accuracy", result.baseline.overall["accuracy"])
            cells = [no_video, pitcher_figure("accuracy", result)]
            cells += mean_and_sd(entry, "accuracy"), bounds("accuracy", entry.resampled("accuracy"))
            cells += f"{result.clips_scored:,}", f"{result.clips_missing:,}"
        rows.append([row.name, *cells, str(row.paper or "")])
    made = [result for seeds in results.values() for result in seeds]
    is_shown = {
        PITCHER_ONLY: any(result.pitcher_baseline for result in made),
        "Paper": any(row.paper for row in results),
    }
    shown = [is_shown.get(name, True) for name in _COLUMNS]
    header, *body = (list(compress(row, shown)) for row in (_COLUMNS, *rows))
    return Table(title, header, body, notes(made) if made else [])
