"""The commands that gather a dataset's annotations and videos."""

from typing import Annotated

from typer import Option, Typer

from mlbcli.cli import parameters as p
from mlbcli.cli.groups import From, command
from mlbcli.core.names import Format
from mlbcli.core.options import Job

commands = Typer()


@command(commands)
def index(
    store: p.Workspace,
    reporter: p.Console,
    paths: p.Annotations = None,
    replace: Annotated[
        bool, Option("--replace", help="Drop the clips of all other files.")
    ] = False,
) -> None:
    """Read annotation files into the manifests.

    With no path, fetch the pinned MLB-YouTube release. A file replaces the clips that it gave
    before, and other files' clips stay.

    Example: mlb index my-clips.csv
    """
    from mlbcli.stages.index import index

    reporter.done(index(store, paths or [], reporter, replace))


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

    With --task or --kind, only those clips' parts of each video are fetched. The pinned release is
    indexed first if nothing is.

    Example: mlb download --task activity --cookies cookies.txt
    """
    from mlbcli.stages.download.stage import download
    from mlbcli.stages.index import index_if_needed

    index_if_needed(store, reporter)
    reporter.conclude(download(store, job, reporter, access, folder))
