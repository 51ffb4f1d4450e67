"""The commands that train and score."""

import shlex
from functools import partial
from typing import Annotated

from typer import Option, Typer

from mlbcli.cli import parameters as p
from mlbcli.cli.groups import From, command
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Grouping
from mlbcli.core.options import Job, TrainRequest

commands = Typer()


@command(commands)
def train(
    store: p.Workspace,
    reporter: p.Console,
    request: Annotated[TrainRequest, From(p.make_request)],
    name: Annotated[str | None, Option(metavar="RUN", help="The run's folder in runs/.")] = None,
    force: Annotated[
        bool, Option("--force", help="Train again, and replace a run of the same name.")
    ] = False,
    device: p.Device = "auto",
) -> None:
    """Train a head on features, and predict its test part.

    Without --features, each set that suits the task gets a run.

    Example: mlb train --task type --head lstm --features i3d-rgb-25
    """
    from mlbcli.stages.train.stage import train

    trained = train(store, request, Job(force=force, device=device), reporter, name)
    reporter.done(f"Next: mlb eval {shlex.join(trained.names)}")
    reporter.warn(f"No run on {skipped}: {reason}" for skipped, reason in trained.skipped.items())


@command(commands, "eval")
def evaluate(
    store: p.Workspace,
    reporter: p.Console,
    form: p.OutputFormat,
    runs: p.Runs = None,
    by: Annotated[Grouping | None, Option(help="Also score each game, or each pitcher.")] = None,
) -> None:
    """Print the test scores of runs.

    Matching RGB and flow runs also give a two-stream score.

    Example: mlb eval --format latex
    """
    from mlbcli.cli.console import print_as
    from mlbcli.experiments.evaluation import evaluate
    from mlbcli.output.result_data import run_objects, tidy_rows
    from mlbcli.output.result_tables import comparison_tables

    comparisons, errors = evaluate(store, runs or [])
    tables = (table for each in comparisons for table in comparison_tables(each, by))
    objects, rows = partial(run_objects, comparisons, by), partial(tidy_rows, comparisons, by)
    if by is Grouping.PITCHER and not any(each.runs[0].roster.pitchers for each in comparisons):
        raise MlbError(
            "No test clip names a pitcher. Give the table a pitcher column or, for the release's "
            "pitch clips, run: mlb index --play-by-play PATH"
        )
    print_as(form, lambda: tables, objects, rows)
    reporter.warn(errors)
