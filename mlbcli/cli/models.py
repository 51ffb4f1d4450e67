"""The commands that train and score."""

import shlex
from typing import Annotated

from typer import Option, Typer

from mlbcli.cli import parameters as p
from mlbcli.cli.groups import From, command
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
    store: p.Workspace, reporter: p.Console, form: p.OutputFormat, runs: p.Runs = None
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
    tables = (table for each in comparisons for table in comparison_tables(each))
    print_as(form, lambda: tables, lambda: run_objects(comparisons), lambda: tidy_rows(comparisons))
    reporter.warn(errors)
