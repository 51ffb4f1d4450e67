"""The commands that show the workspace to people and to other tools."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from mlbcli.cli import options as o
from mlbcli.core.errors import MlbError
from mlbcli.core.options import DEFAULT_FPS, SplitRule, rounded_rate

if TYPE_CHECKING:
    from mlbcli.store.layout import Store


class Exportable(StrEnum):
    CLIPS = "clips"
    ANNOTATIONS = "annotations"
    DETECTIONS = "detections"
    FEATURES = "features"
    FRAMES = "frames"


_SUFFIXES = {
    Exportable.CLIPS: ".csv",
    Exportable.ANNOTATIONS: ".json",
    Exportable.DETECTIONS: ".json",
}


def report(
    context: Context,
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="By default, all runs.")
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="By default, report.html in the workspace.")
    ] = None,
) -> None:
    """Write one HTML page of the data, the results and the mistakes.

    It needs no other file and no network.

    Example: mlb report --output results.html
    """
    write_report(o.open_store(context), runs or [], output)


def write_report(store: "Store", runs: list[str], output: Path | None) -> None:
    from mlbcli.cli.console import ConsoleReporter, say, write_text
    from mlbcli.experiments.evaluation import evaluate
    from mlbcli.experiments.runs import run_folders
    from mlbcli.output.report.build import build_page, check_page_path

    output = output or store.root / "report.html"
    check_page_path(output)
    if runs or run_folders(store.root):
        comparisons, errors = evaluate(store, runs)
    else:
        store.indexed_clips()
        comparisons, errors = [], []
    write_text(build_page(store, comparisons, errors, output.parent, ConsoleReporter()), output)
    if errors:
        say("\n".join(errors), "yellow")
    say(f"Report: {output}", "green")
    if errors:
        raise Exit(1)


def show(
    context: Context,
    clip: Annotated[str, Argument(metavar="CLIP", help="A clip's id.")],
    video: Annotated[bool, Option("--video", help="Write a video, and not a picture.")] = False,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="A .png, .jpg or .mp4; by default, in previews/.")
    ] = None,
) -> None:
    """Draw a clip's frames, flow, skeletons, labels and commentary.

    Example: mlb show KGEIVDCS4A54 --video
    """
    from mlbcli.cli.console import ConsoleReporter, say
    from mlbcli.output.show import show as stage
    from mlbcli.store.files import file_name

    store = o.open_store(context)
    if video and output and output.suffix.lower() != ".mp4":
        raise MlbError(f"With --video, {output} must end in .mp4.")
    output = output or store.root / "previews" / f"{file_name(clip)}.{'mp4' if video else 'png'}"
    stage(store, clip, output, ConsoleReporter())
    say(f"Wrote {output}", "green")


def export(
    context: Context,
    what: Annotated[Exportable, Argument(help="What to write.")],
    output: Annotated[
        Path | None, Option(metavar="PATH", help="A file or folder; by default, in exports/.")
    ] = None,
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="For detections: a run of detect.")
    ] = None,
    features: Annotated[
        str | None, Option(metavar="NAME", help="For features: the set, if there are several.")
    ] = None,
    fps: o.Fps = DEFAULT_FPS,
    task: Annotated[
        str | None,
        Option(metavar="NAME", help="For frames: the lists' classes; activity by default."),
    ] = None,
    split: o.Split = SplitRule.CLEAN,
    games: o.Games = None,
    kinds: o.Kinds = None,
    limit: o.Limit = None,
    workers: o.Workers = None,
    force: Annotated[bool, Option("--force", help="Write over an earlier export.")] = False,
) -> None:
    """Write the workspace in the formats of other tools.

    \b
    clips        the clip table, as CSV
    annotations  labels and events, as ActivityNet JSON
    detections   a detect run's events, as ActivityNet JSON
    features     one CLIP_ID.npy a clip
    frames       frames and flow, as MMAction2's raw-frame folders

    Example: mlb export frames --kind segmented --output rawframes
    """
    from mlbcli.cli.console import ConsoleReporter, say, to_json, write_text
    from mlbcli.core.progress import listed
    from mlbcli.experiments.runs import find_run
    from mlbcli.models.tasks import task_named
    from mlbcli.output.export import arrays, tables
    from mlbcli.output.table import to_csv
    from mlbcli.running.selection import select_clips
    from mlbcli.store.features import FeatureSets
    from mlbcli.store.files import file_name

    store, reporter = o.open_store(context), ConsoleReporter()
    job = o.make_job(games, kinds, limit, workers, force)
    sets = FeatureSets(store, store.indexed_clips())
    clips = select_clips(sets.clips.values(), job.selection)
    if (what is Exportable.DETECTIONS) != bool(run):
        raise MlbError("mlb export detections and --run RUN go together.")
    if what is Exportable.FEATURES and not features:
        if not sets.sets:
            raise MlbError("There are no features yet. Run: mlb features")
        if len(sets.sets) > 1:
            raise MlbError(f"Give --features NAME (have: {listed(sorted(sets.sets))}).")
        (features,) = sets.sets
    suffix = _SUFFIXES.get(what, "")
    name = "-".join(filter(None, [what.value, features or (run and Path(run).name)]))
    output = output or store.root / "exports" / f"{file_name(name)}{suffix}"
    if suffix and output.suffix.lower() != suffix:
        raise MlbError(f"{output} must end in {suffix}.")
    o.check_free(output, force, is_folder=not suffix)

    outcomes = []
    if what is Exportable.CLIPS:
        write_text(to_csv(tables.clip_rows(store, clips[:limit])), output)
    elif what is Exportable.ANNOTATIONS:
        write_text(to_json(tables.annotations(store, clips[:limit])), output)
    elif run:
        write_text(
            to_json(tables.detections(sets, clips, find_run(store.root, run), limit)), output
        )
    elif what is Exportable.FEATURES:
        outcomes.append(arrays.export_features(sets, features or "", clips, output, job, reporter))
    else:
        chosen, rate = task_named(task) if task else None, rounded_rate(fps)
        outcomes.append(
            arrays.export_frames(sets, clips, rate, chosen, split, output, job, reporter)
        )
    if all(outcome.done for outcome in outcomes):
        say(f"Wrote {output}", "green")
    reporter.conclude(*outcomes)
