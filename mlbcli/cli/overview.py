"""The commands that look after a workspace."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option, Typer

from mlbcli.cli import parameters as p
from mlbcli.cli.groups import command
from mlbcli.core.progress import byte_size
from mlbcli.stages.catalogue import STAGES

commands = Typer()


@command(commands)
def status(store: p.Workspace, as_json: p.Json = False) -> None:
    """Show each stage's progress, the disk used and the next command.

    Example: mlb --root /data/mlb status
    """
    from mlbcli.cli.console import print_line, print_tables, to_json, write_text
    from mlbcli.workflows.status import status, status_table

    found = status(store)
    if as_json:
        write_text(to_json(asdict(found)))
    elif found.stages:
        print_tables([status_table(found)])
        print_line(f"Next: {found.next}")
    else:
        print_line(f"Nothing is indexed in {found.root}.")
        print_line("Next: mlb run for the pinned release, or mlb run PATH for your own annotations")


@command(commands)
def clean(
    store: p.Workspace,
    reporter: p.Console,
    stage: Annotated[str, Argument(metavar="STAGE", help=f"One of: {', '.join(STAGES)}.")],
    unused: Annotated[
        bool, Option("--unused", help="Only files of changed clips and replaced settings.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Also files that were made from videos that are gone.")
    ] = False,
) -> None:
    """Delete a stage's files, to free disk space.

    It never touches videos, runs or imports.

    Example: mlb clean extract --unused
    """
    from mlbcli.workflows.clean import clean

    reporter.done(f"Freed {byte_size(clean(store, stage, unused, force, reporter))}.")
