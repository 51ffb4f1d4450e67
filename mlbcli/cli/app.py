"""The `mlb` command, and its one error handler."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from mlbcli import __version__
from mlbcli.cli import (
    chains,
    data,
    features,
    frames,
    looking,
    models,
    overview,
    pitches,
    predict,
    tips,
)
from mlbcli.core import systems
from mlbcli.core.errors import MlbError, StopStage

_INTERRUPTED = 130

JOBS = {
    "Start here": ("run", "pitches", "demo", "status"),
    "Build a dataset": ("index", "audit", "download", "cut", "extract", "features", "pose"),
    "Train and compare": ("train", "eval", "compare", "reproduce"),
    "Study a pitcher": ("predict", "tips"),
    "Look, export and tidy": ("report", "show", "export", "clean"),
}


class _ByJob(TyperGroup):
    """Typer has sections only in its help with rich, which is slow to import."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            helps = {name.ljust(width): self.commands[name].help or "" for name in names}
            with formatter.section(job):
                formatter.write_dl([(n, text.partition("\n\n")[0]) for n, text in helps.items()])


app = typer.Typer(
    name="mlb",
    cls=_ByJob,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"mlb {__version__}")
        raise typer.Exit


@app.callback()
def root_options(
    context: typer.Context,
    root: Annotated[
        Path | None,
        typer.Option(
            envvar="MLB_ROOT", metavar="DIR", help="The workspace; by default, the current folder."
        ),
    ] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Baseball video research, from annotations and broadcasts to per-class AP tables.

    \b
    The whole job, from an empty folder to a table:
      mlb run
    Every pitch in a video of your own:
      mlb pitches VIDEO
    """
    if problem := systems.unsupported():
        raise MlbError(problem)
    context.obj = root and root.expanduser()


for module in (chains, pitches, data, frames, features, models, predict, tips, looking, overview):
    app.add_typer(module.commands)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Rows are many small objects without cycles, which collections would scan in vain.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    try:
        app()
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            _fail(
                "Interrupted. Finished work is kept: run the command again to resume.", ending.code
            )
        raise
    except StopStage as error:
        _fail(f"Error: {error}", 1)
    except MlbError as error:
        _fail(f"Error: {error}", 2)
    except OSError as error:
        _fail(f"Error: {error}. Mend that, then run the command again: finished work is kept.", 2)


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # Triton would report its objects as leaked.
        gc.freeze()


def _fail(message: str, exit_status: int) -> None:
    from mlbcli.cli.console import say

    say(message, style="red")
    sys.exit(exit_status)
