"""The results on skeletons: Table 7's pose rows, and the second paper's three tasks."""

from mlbcli.experiments.results import Result
from mlbcli.output.result_tables import bounds, figure, notes
from mlbcli.output.table import Table
from mlbcli.workflows.paper.published import PoseRow

NOT_RUN = "not run"
_COLUMNS = ["Pose", "No video", "Accuracy", "95% interval", "Clips", "Left out", "Paper"]


def pose_table(title: str, results: dict[PoseRow, Result | None]) -> Table:
    rows = []
    for row, result in results.items():
        cells = [NOT_RUN, NOT_RUN, "", "", ""]
        if result:
            accuracy = result.scores.overall["accuracy"]
            no_video = figure("accuracy", result.baseline.overall["accuracy"])
            clips = f"{result.clips_scored:,}", f"{result.clips_missing:,}"
            cells = [no_video, figure("accuracy", accuracy), bounds("accuracy", accuracy), *clips]
        rows.append([row.name, *cells, str(row.paper or "")])
    made = [result for result in results.values() if result]
    table = Table(title, _COLUMNS, rows, notes(made) if made else [])
    if not any(row.paper for row in results):
        table.columns, table.rows = _COLUMNS[:-1], [row[:-1] for row in rows]
    return table
