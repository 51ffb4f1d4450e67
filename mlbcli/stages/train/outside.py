"""`mlb eval --predictions`: scoring a file, and keeping it among the runs if it has a name."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Selection, TrainRequest
from mlbcli.core.progress import Reporter
from mlbcli.experiments.outside import Answers
from mlbcli.experiments.results import Result
from mlbcli.experiments.runs import OUTSIDE, RunFolder
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.running.selection import select_clips
from mlbcli.stages.train.naming import check_run_name, claimed_folder, safe_part
from mlbcli.stages.train.stage import index_runs
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot


def score_file(
    store: Store,
    path: Path,
    request: TrainRequest,
    name: str | None,
    force: bool,
    reporter: Reporter,
) -> Result:
    """Files of one name and different seeds are one model's, and share a row of `mlb compare`."""
    if name is not None:
        check_run_name(name)
    inputs = Experiments(snapshot := Snapshot(store)).inputs(request.task)
    select_clips(snapshot.clips.values(), Selection(request.games))
    model = name or safe_part(path.stem).lstrip(".") or "file"
    answers = Answers(inputs, inputs.settings_for(replace(request, head=model), OUTSIDE), path)
    for note in answers.notes:
        reporter.note(note)
    with TemporaryDirectory() as scratch:
        answers.write(folder := RunFolder(Path(scratch, model)))
        result = Result.of(folder)
    if name is None:
        return result
    run = f"{name}-seed{request.seed}" if request.seed else name
    with claimed_folder(inputs, answers.settings, run, force) as folder:
        if (
            folder.is_finished
            and not force
            and not folder.problem
            and _differ(Result.of(folder), result)
        ):
            raise MlbError(
                f'The run "{run}" holds other predictions. Choose another --name or --seed, or '
                "replace it with --force."
            )
        answers.write(folder)
    index_runs(store)
    reporter.note(f"Kept as the run {run}.")
    return Result.of(RunFolder(folder.home))


def _differ(first: Result, second: Result) -> bool:
    same_scores = np.array_equal(first.predictions.scores, second.predictions.scores)
    return not same_scores or first.detections != second.detections
