"""The commands that build the dataset."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from mlbcli.cli import options as o
from mlbcli.core.errors import MlbError
from mlbcli.core.options import (
    DEFAULT_BACKBONE,
    DEFAULT_FPS,
    DEFAULT_RETRIES,
    DEFAULT_SIZE,
    Extraction,
    Featuring,
)


def index(
    context: Context,
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="JSON or CSV files, or folders of them."),
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Drop the clips of all other files.")
    ] = False,
) -> None:
    """Read annotation files into the manifests.

    With no path, fetch the pinned MLB-YouTube release. A file replaces the clips that it gave
    before, and other files' clips stay.

    Example: mlb index my-clips.csv
    """
    from mlbcli.cli.console import ConsoleReporter, say
    from mlbcli.stages.index import index as stage

    say(stage(o.open_store(context), paths or [], ConsoleReporter(), replace), "green")


def download(
    context: Context,
    folder: o.VideoFolder = None,
    cookies: o.Cookies = None,
    browser: o.Browser = None,
    retries: o.Retries = DEFAULT_RETRIES,
    games: o.Games = None,
    task: o.ForTask = None,
    kinds: o.Kinds = None,
    limit: o.Limit = None,
    workers: Annotated[
        int | None, Option(min=1, max=64, metavar="N", help="Videos at once; 2 by default.")
    ] = None,
    force: o.Force = False,
) -> None:
    """Fetch or adopt each video, and verify it.

    With --task or --kind, only those clips' parts of each video are fetched. The pinned release is
    indexed first if nothing is.

    Example: mlb download --task activity --cookies cookies.txt
    """
    from mlbcli.cli.console import ConsoleReporter
    from mlbcli.stages.download.stage import download as stage
    from mlbcli.stages.index import index_if_needed

    store, reporter = o.open_store(context), ConsoleReporter()
    job, access = (
        o.make_job(games, kinds, limit, workers, force, task=task),
        o.make_access(cookies, browser, retries),
    )
    o.checked_folder(folder)
    index_if_needed(store, reporter)
    reporter.conclude(stage(store, job, reporter, access, folder))


def cut(
    context: Context,
    reencode: Annotated[
        bool, Option("--reencode", help="Always re-encode, for tools that ignore MP4 edit lists.")
    ] = False,
    games: o.Games = None,
    task: o.ForTask = None,
    kinds: o.Kinds = None,
    limit: o.Limit = None,
    workers: o.Workers = None,
    force: o.Force = False,
    cluster: o.Cluster = None,
) -> None:
    """Write one exact MP4 a clip, in data/cuts/.

    The cuts are for people and other tools: no later command needs them.

    Example: mlb cut --kind segmented --limit 20
    """
    from mlbcli.cli.console import ConsoleReporter
    from mlbcli.stages.cut import cut as stage

    reporter, job = (
        ConsoleReporter(),
        o.make_job(games, kinds, limit, workers, force, cluster=cluster, task=task),
    )
    reporter.conclude(stage(o.open_store(context), job, reporter, reencode))


def extract(
    context: Context,
    fps: o.Fps = DEFAULT_FPS,
    size: Annotated[int, o.SIZE_OPTION] = DEFAULT_SIZE,
    no_flow: Annotated[bool, Option("--no-flow", help="Frames only.")] = False,
    games: o.Games = None,
    task: o.ForTask = None,
    kinds: o.Kinds = None,
    limit: o.Limit = None,
    workers: o.Workers = None,
    force: o.Force = False,
    device: o.Device = "auto",
    cluster: o.Cluster = None,
) -> None:
    """Store each clip's frames and TV-L1 flow.

    Example: mlb extract --fps 60 --kind segmented
    """
    from mlbcli.cli.console import ConsoleReporter
    from mlbcli.stages.extract import stage

    reporter, job = (
        ConsoleReporter(),
        o.make_job(games, kinds, limit, workers, force, device, cluster, task),
    )
    reporter.conclude(
        stage.extract(o.open_store(context), job, reporter, Extraction(fps, size, not no_flow))
    )


def features(
    context: Context,
    backbone: o.Backbone = None,
    stream: o.StreamsOption = None,
    fps: o.Fps = DEFAULT_FPS,
    crop: o.CropOption = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="Use these in place of the published weights.")
    ] = None,
    folder: Annotated[
        Path | None,
        Option(
            "--import", metavar="DIR", help="Take CLIP_ID.npy files of steps x width from here."
        ),
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="What to call imported features.")
    ] = None,
    games: o.Games = None,
    task: o.ForTask = None,
    kinds: o.Kinds = None,
    limit: o.Limit = None,
    workers: o.Workers = None,
    force: o.Force = False,
    device: o.Device = "auto",
    cluster: o.Cluster = None,
) -> None:
    """Compute a feature set, or import one.

    A computed set is named BACKBONE-STREAM-FPS.

    Example: mlb features --backbone dinov2 --stream rgb
    """
    from mlbcli.cli.console import ConsoleReporter

    store, reporter = o.open_store(context), ConsoleReporter()
    job = o.make_job(games, kinds, limit, workers, force, device, cluster, task)
    if (folder is None) != (name is None):
        raise MlbError("--import DIR and --name NAME go together.")
    if folder is not None and name is not None:
        from mlbcli.stages.import_features import import_features

        if backbone or stream or weights or cluster:
            raise MlbError(
                "--import takes finished features, so it has no --backbone, --stream, "
                "--weights or --cluster."
            )
        reporter.conclude(import_features(store, job, reporter, folder, name))
        return
    from mlbcli.stages.features import stage

    streams = o.streams_of(stream)
    request = Featuring(backbone or DEFAULT_BACKBONE, streams, fps, crop, weights)
    reporter.conclude(*stage.features(store, job, reporter, request))
