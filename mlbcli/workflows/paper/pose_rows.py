"""The results on skeletons: Table 7's pose rows, and the second paper's three tasks."""

from itertools import compress

from mlbcli.experiments.results import Result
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


def pose_table(title: str, results: dict[PoseRow, Result | None]) -> Table:
    rows = []
    for row, result in results.items():
        cells = [NOT_RUN, "", NOT_RUN, "", "", ""]
        if result:
            accuracy = result.scores.overall["accuracy"]
            no_video = figure("accuracy", result.baseline.overall["accuracy"])
            cells = [no_video, pitcher_figure("accuracy", result)]
            cells += figure("accuracy", accuracy), bounds("accuracy", accuracy)
            cells += f"{result.clips_scored:,}", f"{result.clips_missing:,}"
        rows.append([row.name, *cells, str(row.paper or "")])
    made = [result for result in results.values() if result]
    is_shown = {
        PITCHER_ONLY: any(result.pitcher_baseline for result in made),
        "Paper": any(row.paper for row in results),
    }
    shown = [is_shown.get(name, True) for name in _COLUMNS]
    header, *body = (list(compress(row, shown)) for row in (_COLUMNS, *rows))
    return Table(title, header, body, notes(made) if made else [])
