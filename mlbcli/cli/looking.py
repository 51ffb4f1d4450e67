"""The commands that show the workspace to people and to other tools."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mlbcli.cli import parameters as p
from mlbcli.cli.groups import From, command
from mlbcli.core.errors import MlbError
from mlbcli.core.names import SplitRule
from mlbcli.core.options import DEFAULT_FPS, Job
from mlbcli.core.progress import listed
from mlbcli.models.tasks import task_named

commands = Typer()


class Exportable(StrEnum):
    CLIPS = "clips"
    ANNOTATIONS = "annotations"
    DETECTIONS = "detections"
    PREDICTIONS = "predictions"
    FEATURES = "features"
    FRAMES = "frames"


_SUFFIXES = {
    Exportable.CLIPS: ".csv",
    Exportable.ANNOTATIONS: ".json",
    Exportable.DETECTIONS: ".json",
    Exportable.PREDICTIONS: ".csv",
}


@command(commands)
def report(
    store: p.Workspace,
    reporter: p.Console,
    runs: p.Runs = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="By default, report.html in the workspace.")
    ] = None,
) -> None:
    """Write one HTML page of the data, the results and the mistakes.

    It needs no other file and no network.

    Example: mlb report --output results.html
    """
    from mlbcli.cli.console import write_text
    from mlbcli.experiments.evaluation import evaluate
    from mlbcli.experiments.runs import run_folders
    from mlbcli.output.report.build import build_page, check_page_path

    check_page_path(output := output or store.root / "report.html")
    if runs or run_folders(store.root):
        comparisons, errors = evaluate(store, runs or [])
    else:
        store.indexed_clips()
        comparisons, errors = [], []
    write_text(build_page(store, comparisons, errors, output.parent, reporter), output)
    reporter.done(f"Report: {output}")
    reporter.warn(errors)


@command(commands)
def show(
    store: p.Workspace,
    reporter: p.Console,
    clip: Annotated[str, Argument(metavar="CLIP", help="A clip's id.")],
    video: Annotated[bool, Option("--video", help="Write a video, and not a picture.")] = False,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="A .png, .jpg or .mp4; by default, in previews/.")
    ] = None,
) -> None:
    """Draw a clip's frames, flow, skeletons, labels and commentary.

    Example: mlb show KGEIVDCS4A54 --video
    """
    from mlbcli.output.show import show
    from mlbcli.store.files import file_name

    if video and output and output.suffix.lower() != ".mp4":
        raise MlbError(f"With --video, {output} must end in .mp4.")
    output = output or store.root / "previews" / f"{file_name(clip)}.{'mp4' if video else 'png'}"
    show(store, clip, output, reporter)
    reporter.done(f"Wrote {output}")


@command(commands)
def export(
    store: p.Workspace,
    reporter: p.Console,
    job: Annotated[Job, From(p.make_job, without=("task", "force", "device", "cluster"))],
    what: Annotated[Exportable, Argument(help="What to write.")],
    output: Annotated[
        Path | None, Option(metavar="PATH", help="A file or folder; by default, in exports/.")
    ] = None,
    run: Annotated[
        str | None,
        Option("--run", metavar="RUN", help="For detections and predictions, or a split."),
    ] = None,
    features: Annotated[
        str | None, Option(metavar="NAME", help="For features: the set, if there are several.")
    ] = None,
    fps: p.Fps = DEFAULT_FPS,
    task: Annotated[
        str | None,
        Option(metavar="NAME", help="For frames: the lists' classes; activity by default."),
    ] = None,
    split: p.SplitOption = SplitRule.CLEAN,
    force: Annotated[bool, Option("--force", help="Write over an earlier export.")] = False,
) -> None:
    """Write the workspace in the formats of other tools.

    \b
    clips        the clip table, as CSV
    annotations  labels and events, as ActivityNet JSON
    detections   a detect run's events, as ActivityNet JSON
    predictions  a run's test scores, as mlb eval --predictions reads them
    features     one CLIP_ID.npy a clip
    frames       frames and flow, as MMAction2's raw-frame folders

    Example: mlb export frames --kind segmented --output rawframes
    """
    from mlbcli.cli.console import to_json, write_text
    from mlbcli.experiments.results import Result
    from mlbcli.experiments.task_inputs import Experiments
    from mlbcli.output.export import arrays, tables
    from mlbcli.output.table import to_csv
    from mlbcli.running.selection import select_clips
    from mlbcli.store.files import file_name
    from mlbcli.store.snapshot import Snapshot

    experiments = Experiments(snapshot := Snapshot(store))
    sets, limit = experiments.sets, job.selection.limit
    clips = select_clips(snapshot.clips.values(), job.selection)
    is_of_run = what in (Exportable.DETECTIONS, Exportable.PREDICTIONS)
    if what is not Exportable.ANNOTATIONS and is_of_run != bool(run):
        raise MlbError("mlb export detections or predictions, and --run RUN, go together.")
    folder = tables.current_run(experiments, run) if run else None
    if what is Exportable.FEATURES and not features:
        if not sets.sets:
            raise MlbError("There are no features yet. Run: mlb features")
        if len(sets.sets) > 1:
            raise MlbError(f"Give --features NAME (have: {listed(sorted(sets.sets))}).")
        (features,) = sets.sets
    suffix = _SUFFIXES.get(what, "")
    if folder and task_named(folder.card.settings.task).per_step:
        suffix = ".json" if what is Exportable.PREDICTIONS else suffix
    name = "-".join(filter(None, [what.value, features or (run and Path(run).name)]))
    output = output or store.root / "exports" / f"{file_name(name)}{suffix}"
    if suffix and output.suffix.lower() != suffix:
        raise MlbError(f"{output} must end in {suffix}.")
    p.check_free(output, force, is_folder=not suffix)

    outcomes = []
    if what is Exportable.CLIPS:
        write_text(to_csv(tables.clip_rows(store, clips[:limit])), output)
    elif what is Exportable.ANNOTATIONS:
        games = job.selection.games
        parts = folder.split() if folder else tables.parts_by_rule(snapshot, split, games, reporter)
        write_text(to_json(tables.annotations(store, clips[:limit], parts)), output)
    elif folder and suffix == ".csv":
        write_text(to_csv(tables.prediction_rows(Result.of(folder), clips, limit)), output)
    elif folder:
        in_full = what is Exportable.PREDICTIONS
        write_text(to_json(tables.detections(Result.of(folder), clips, limit, in_full)), output)
        truth = shlex.join(["mlb", "export", "annotations", "--run", run or ""])
        reporter.note(f"Score them against the testing subset of: {truth}")
    elif what is Exportable.FEATURES:
        outcomes.append(arrays.export_features(sets, features or "", clips, output, job, reporter))
    else:
        chosen = task_named(task) if task else None
        outcomes.append(
            arrays.export_frames(sets, clips, fps, chosen, split, output, job, reporter)
        )
    if all(outcome.done for outcome in outcomes):
        reporter.done(f"Wrote {output}")
    reporter.conclude(*outcomes)
