"""The commands that train and score."""

import shlex
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from mlbcli.cli import options as o
from mlbcli.cli.options import Format
from mlbcli.core.options import DEFAULT_EPOCHS, RecipeName, SplitRule

if TYPE_CHECKING:
    from mlbcli.store.layout import Store


def train(
    context: Context,
    task: o.Task = "activity",
    head: o.Head = None,
    features: Annotated[
        str | None,
        Option(
            metavar="NAME", help="A feature set; by default, one run for each that suits the task."
        ),
    ] = None,
    split: o.Split = SplitRule.CLEAN,
    epochs: o.Epochs = DEFAULT_EPOCHS,
    recipe: Annotated[
        RecipeName, Option(help="Our learning rates and dropout, or the paper's.")
    ] = RecipeName.DEFAULT,
    seed: o.Seed = 0,
    name: Annotated[str | None, Option(metavar="RUN", help="The run's folder in runs/.")] = None,
    games: o.Games = None,
    force: Annotated[
        bool, Option("--force", help="Train again, and replace a run of the same name.")
    ] = False,
    device: o.Device = "auto",
) -> None:
    """Train a head on features, and predict its test part.

    Example: mlb train --task type --head lstm --features i3d-rgb-25
    """
    from mlbcli.cli.console import ConsoleReporter, say
    from mlbcli.stages.train import stage

    request = stage.TrainRequest(
        task, head, features, split, recipe, epochs, seed, o.split_list(games), name, force, device
    )
    trained = stage.train(o.open_store(context), request, ConsoleReporter())
    for skipped, reason in trained.skipped.items():
        say(f"No run on {skipped}: {reason}", "yellow")
    say(f"Next: mlb eval {shlex.join(trained.names)}", "green")
    if trained.skipped:
        raise Exit(1)


def evaluate(
    context: Context,
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="By default, all runs.")
    ] = None,
    form: o.OutputFormat = Format.TABLE,
    as_json: o.Json = False,
) -> None:
    """Print the test scores of runs.

    Matching RGB and flow runs also give a two-stream score.

    Example: mlb eval --format latex
    """
    print_results(o.open_store(context), runs or [], Format.JSON if as_json else form)


def print_results(store: "Store", runs: list[str], form: Format) -> None:
    from mlbcli.cli.console import print_csv, print_json, print_tables, say
    from mlbcli.experiments.evaluation import evaluate as stage
    from mlbcli.output.result_data import run_objects, tidy_rows
    from mlbcli.output.result_tables import comparison_tables

    comparisons, errors = stage(store, runs)
    if form is Format.JSON:
        print_json(run_objects(comparisons))
    elif form is Format.CSV:
        print_csv(tidy_rows(comparisons))
    else:
        print_tables((table for each in comparisons for table in comparison_tables(each)), form)
    if errors:
        say("\n".join(errors), "yellow")
        raise Exit(1)
