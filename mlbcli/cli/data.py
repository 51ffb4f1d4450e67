"""The commands that gather a dataset's annotations and videos."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from mlbcli.cli import parameters as p
from mlbcli.cli.groups import From, command
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Format, SpeedUnit, TimeForm
from mlbcli.core.options import Job, TableOptions

commands = Typer()


def _table_options(
    times: Annotated[
        TimeForm | None,
        Option(
            help="For times that a spreadsheet may have changed: they are right as typed; "
            "01:02:00 stands for 1 minute and 2 seconds; or they are fractions of a day."
        ),
    ] = None,
    speed_unit: Annotated[
        SpeedUnit | None, Option(help="Of the speeds that state no unit; mph by default.")
    ] = None,
    join: Annotated[
        str | None, Option(metavar="COLUMN", help="With --clips, the column that names the files.")
    ] = None,
) -> TableOptions:
    return TableOptions(times, speed_unit, join)


@command(commands)
def index(
    store: p.Workspace,
    reporter: p.Console,
    paths: p.Annotations = None,
    clips: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            callback=p.a_folder,
            help="Each video under DIR is a clip. PATH is their table, such as Statcast's; "
            "with none, a clip's folder is its type or label.",
        ),
    ] = None,
    play_by_play: Annotated[
        Path | None,
        Option(metavar="PATH", help="Retrosheet's event files, which name the release's pitchers."),
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Drop the clips of all other files.")
    ] = False,
    *,
    options: Annotated[TableOptions, From(_table_options)],
) -> None:
    """Read annotation files, or a folder of clips, into the manifests.

    With no path, fetch the pinned MLB-YouTube release and its play-by-play. A file replaces the
    clips that it gave before, and other files' clips stay.

    Example: mlb index --clips savant/ statcast.csv
    """
    from mlbcli.stages.index import Indexing, index

    if options.join is not None and not (clips and paths):
        raise MlbError("--join goes with --clips DIR and a table.")
    request = Indexing(paths or (), clips, play_by_play, options, replace)
    reporter.done(index(store, request, reporter))


@command(commands)
def audit(store: p.Workspace, as_json: p.Json = False) -> None:
    """Count the indexed clips, and find their repairs, duplicates and overlaps.

    Example: mlb audit --json
    """
    from mlbcli.cli.console import print_as
    from mlbcli.experiments.evaluation import audit_of
    from mlbcli.output.audit_tables import audit_tables
    from mlbcli.store.snapshot import Snapshot

    found = audit_of(Snapshot(store))
    print_as(Format.JSON if as_json else Format.TABLE, lambda: audit_tables(found), lambda: found)


@command(commands)
def download(
    store: p.Workspace,
    reporter: p.Console,
    access: p.Credentials,
    job: Annotated[Job, From(p.make_job, without=("device", "cluster"))],
    folder: p.VideoFolder = None,
) -> None:
    """Fetch or adopt each video, and verify it.

    Local files need no download. With --task or --kind, only those clips' parts of each video are
    fetched. The pinned release is indexed first if nothing is.

    Example: mlb download --task activity --cookies cookies.txt
    """
    from mlbcli.stages.download.stage import download
    from mlbcli.stages.index import index_if_needed

    index_if_needed(store, reporter)
    reporter.conclude(download(store, job, reporter, access, folder))
