"""The commands that train and score."""

import shlex
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from mlbcli import settings
from mlbcli.cli import options as o
from mlbcli.cli.looking import write_report
from mlbcli.cli.options import Format
from mlbcli.settings import RecipeName, SplitRule

if TYPE_CHECKING:
    from mlbcli.store.layout import Store

PAPER_TABLES = 9
DEMO_FOLDER = "mlb-demo"


def train(
    context: Context,
    task: Annotated[
        str,
        Option(metavar="NAME", help="activity, pitch, speed, type, fastball, fast-slow or detect."),
    ] = "activity",
    head: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="mean, max, pyramid, lstm, conv, sub-events (the default) or committee (the "
            "default for pose). For detect also frame, super-events, sub-super (its default), tgm "
            f"and tgm-super. For pose also {', '.join(settings.SKELETON_HEAD_NAMES)}.",
        ),
    ] = None,
    features: Annotated[
        str | None,
        Option(
            metavar="NAME", help="A feature set; by default, one run for each that suits the task."
        ),
    ] = None,
    split: o.Split = SplitRule.CLEAN,
    epochs: o.Epochs = settings.DEFAULT_EPOCHS,
    recipe: Annotated[
        RecipeName, Option(help="Our learning rates and dropout, or the paper's.")
    ] = RecipeName.DEFAULT,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the weights and batch order.")
    ] = 0,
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

    request = stage.Request(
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
    _print_results(o.open_store(context), runs or [], Format.JSON if as_json else form)


def _print_results(store: "Store", runs: list[str], form: Format) -> None:
    from mlbcli.cli.console import print_csv, print_json, print_tables, say
    from mlbcli.report.result_data import run_objects, tidy_rows
    from mlbcli.report.result_tables import comparison_tables
    from mlbcli.stages.evaluate import evaluate as stage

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


def reproduce(
    context: Context,
    tables: Annotated[
        list[int] | None,
        Option(
            "--table",
            min=1,
            max=PAPER_TABLES,
            metavar="N",
            help="Only this table; 9 is the second paper. It may be repeated.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the plan and its disk need, and stop.")
    ] = False,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="Use this in place of both of the paper's.")
    ] = None,
    size: Annotated[int | None, o.SIZE_OPTION] = None,
    split: o.Split = SplitRule.CLEAN,
    epochs: o.Epochs = settings.DEFAULT_EPOCHS,
    form: o.OutputFormat = Format.TABLE,
    as_json: o.Json = False,
    cookies: o.Cookies = None,
    browser: o.Browser = None,
    games: o.Games = None,
    workers: o.Workers = None,
    device: o.Device = "auto",
    cluster: o.Cluster = None,
) -> None:
    """Run whatever the two papers' tables still need, and print them.

    It goes on past failed clips; every table says how many it left out.

    Example: mlb reproduce --table 4 --games RHlEdXq2DuI --backbone dinov2
    """
    from dataclasses import asdict, astuple

    from mlbcli.cli.console import ConsoleReporter, print_csv, print_json, print_tables
    from mlbcli.paper.plan import Request, plan_table
    from mlbcli.paper.reproduce import check_request, make_plan, run_plan
    from mlbcli.paper.table_data import table_object, table_rows
    from mlbcli.paper.tables import PaperTables
    from mlbcli.stages.index import index_if_needed

    store, reporter, form = (
        o.open_store(context),
        ConsoleReporter(),
        Format.JSON if as_json else form,
    )
    numbers = tuple(sorted(set(tables or range(1, PAPER_TABLES + 1))))
    request = Request(
        numbers,
        o.make_job(games, None, None, workers, False, device, cluster),
        backbone,
        size,
        split,
        epochs,
    )
    access = o.make_access(cookies, browser)
    check_request(request)
    index_if_needed(store, reporter)
    plan = make_plan(store, request, reporter)
    if dry_run:
        steps = plan.steps()
        if form is Format.JSON:
            print_json(list(map(asdict, steps)))
        elif form is Format.CSV:
            print_csv([list(row) for row in (asdict(steps[0]), *map(astuple, steps))])
        else:
            print_tables([plan_table(steps)], form)
        return
    progress = run_plan(plan, reporter, access)
    paper = PaperTables(store, request, progress.runs)
    if form is Format.JSON:
        print_json([table_object(paper, number) for number in numbers])
    elif form is Format.CSV:
        print_csv(table_rows(paper, numbers))
    else:
        print_tables((table for number in numbers for table in paper.tables(number)), form)
    if not progress.complete:
        raise Exit(1)


def demo(context: Context, workers: o.Workers = None, device: o.Device = "auto") -> None:
    """Run the whole job on small synthetic broadcasts.

    Its workspace is ./mlb-demo, unless you give one. It fetches 45 MB of ResNet-18 weights.

    Example: mlb demo
    """
    from mlbcli.cli.console import ConsoleReporter, say
    from mlbcli.demo.run import run_demo

    store = o.open_store(context, DEMO_FOLDER)
    say(f"Synthetic demo in {store.root}", "bold")
    runs = run_demo(store, o.make_job(None, None, None, workers, False, device), ConsoleReporter())
    _print_results(store, runs, Format.TABLE)
    say("These scores are on drawings, and say nothing about real broadcasts.")
    say(f"Look around: mlb --root {shlex.quote(str(store.root))} status")
    write_report(store, [], None)
