"""The commands that chain the stages."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from mlbcli.cli import options as o
from mlbcli.cli.looking import write_report
from mlbcli.cli.models import print_results
from mlbcli.cli.options import Format
from mlbcli.core.options import DEFAULT_EPOCHS, DEFAULT_RETRIES, SplitRule

if TYPE_CHECKING:
    from mlbcli.workflows.planner.plan import Plan

PAPER_TABLES = 9
DEMO_FOLDER = "mlb-demo"

DryRun = Annotated[
    bool, Option("--dry-run", help="Show what is missing, with its bytes, disk and time, and stop.")
]


def run(
    context: Context,
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="Annotations to index first, as mlb index does."),
    ] = None,
    task: o.Task = "activity",
    dry_run: DryRun = False,
    backbone: o.Backbone = None,
    stream: o.StreamsOption = None,
    fps: Annotated[float | None, o.FPS_OPTION] = None,
    size: Annotated[int | None, o.SIZE_OPTION] = None,
    crop: o.CropOption = None,
    features: Annotated[
        str | None, Option(metavar="NAME", help="Use this stored feature set, or pose.")
    ] = None,
    head: o.Head = None,
    split: o.Split = SplitRule.CLEAN,
    epochs: o.Epochs = DEFAULT_EPOCHS,
    seed: o.Seed = 0,
    form: o.OutputFormat = Format.TABLE,
    as_json: o.Json = False,
    folder: o.VideoFolder = None,
    cookies: o.Cookies = None,
    browser: o.Browser = None,
    retries: o.Retries = DEFAULT_RETRIES,
    games: o.Games = None,
    workers: o.Workers = None,
    device: o.Device = "auto",
    cluster: o.Cluster = None,
) -> None:
    """Do all that one task still needs, and print its table.

    It fetches only the parts of each video that the task uses. It goes on with the features or
    frames that the workspace has, unless you ask for others. In an empty one, it indexes the
    pinned release, and uses InceptionV3 on both streams at 25 fps and size 256.

    Example: mlb run --task type --dry-run
    """
    from mlbcli.cli.console import ConsoleReporter
    from mlbcli.core.devices import job_devices
    from mlbcli.stages.index import index, index_if_needed
    from mlbcli.stages.train.stage import TrainRequest
    from mlbcli.store.features import FeatureSets
    from mlbcli.workflows.planner.carry_out import carry_out
    from mlbcli.workflows.planner.plan import Plan
    from mlbcli.workflows.planner.task_goal import FeatureChoice, TaskRequest, check_plan, task_goal

    store, reporter = o.open_store(context), ConsoleReporter()
    form = Format.JSON if as_json else form
    job = o.make_job(games, None, None, workers, False, device, cluster, task)
    access = o.make_access(cookies, browser, retries)
    choice = FeatureChoice(backbone, o.streams_of(stream), fps, size, crop)
    wanted = TrainRequest(
        task=task,
        head=head,
        features=features,
        split=split,
        epochs=epochs,
        seed=seed,
        games=job.selection.games,
        device=device,
    )
    request = TaskRequest(wanted, job, choice, o.checked_folder(folder))
    job_devices(job)
    if paths:
        reporter.note(index(store, paths, reporter))
    index_if_needed(store, reporter)

    sets = FeatureSets(store, store.indexed_clips())
    plan = Plan(sets, task_goal(sets, request))
    check_plan(plan, reporter, fetch_weights=not dry_run)
    if dry_run:
        _print_plan(plan, form)
        return
    progress = carry_out(plan, reporter, access)
    print_results(store, list(progress.runs.values()), form)
    if not progress.complete:
        raise Exit(1)


def _print_plan(plan: "Plan", form: Format) -> None:
    from dataclasses import asdict, astuple

    from mlbcli.cli.console import print_csv, print_json, print_tables
    from mlbcli.workflows.planner.steps import plan_table, steps_of

    steps = steps_of(plan)
    if form is Format.JSON:
        print_json(list(map(asdict, steps)))
    elif form is Format.CSV:
        print_csv([list(row) for row in (asdict(steps[0]), *map(astuple, steps))])
    else:
        print_tables([plan_table(steps)], form)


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
    dry_run: DryRun = False,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="Use this in place of both of the paper's.")
    ] = None,
    size: Annotated[int | None, o.SIZE_OPTION] = None,
    split: o.Split = SplitRule.CLEAN,
    epochs: o.Epochs = DEFAULT_EPOCHS,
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
    from mlbcli.cli.console import ConsoleReporter, print_csv, print_json, print_tables
    from mlbcli.stages.index import index_if_needed
    from mlbcli.workflows.paper.reproduction import Reproduction
    from mlbcli.workflows.paper.table_data import table_object, table_rows
    from mlbcli.workflows.paper.tables import PaperTables
    from mlbcli.workflows.planner.carry_out import carry_out

    store, reporter = o.open_store(context), ConsoleReporter()
    form = Format.JSON if as_json else form
    numbers = tuple(sorted(set(tables or range(1, PAPER_TABLES + 1))))
    job = o.make_job(games, None, None, workers, False, device, cluster)
    request = Reproduction(numbers, job, backbone, size, split, epochs)
    access = o.make_access(cookies, browser)
    request.check()
    index_if_needed(store, reporter)
    plan, impossible = request.plan(store)
    for number, reason in impossible.items():
        reporter.note(f"Table {number} cannot be made in full. {reason}")
    if dry_run:
        _print_plan(plan, form)
        return
    progress = carry_out(plan, reporter, access, keep_going=True)
    paper = PaperTables(store, request, progress.runs)
    if form is Format.JSON:
        print_json([table_object(paper, number) for number in numbers])
    elif form is Format.CSV:
        print_csv(table_rows(paper, numbers))
    else:
        print_tables((table for number in numbers for table in paper.tables(number)), form)
    if impossible or not progress.complete:
        raise Exit(1)


def demo(context: Context, workers: o.Workers = None, device: o.Device = "auto") -> None:
    """Run the whole job on small synthetic broadcasts.

    Its workspace is ./mlb-demo, unless you give one. It fetches 45 MB of ResNet-18 weights.

    Example: mlb demo
    """
    from mlbcli.cli.console import ConsoleReporter, say
    from mlbcli.workflows.demo.run import run_demo

    store = o.open_store(context, DEMO_FOLDER)
    say(f"Synthetic demo in {store.root}", "bold")
    runs = run_demo(store, o.make_job(None, None, None, workers, False, device), ConsoleReporter())
    print_results(store, runs, Format.TABLE)
    say("These scores are on drawings, and say nothing about real broadcasts.")
    say(f"Look around: mlb --root {shlex.quote(str(store.root))} status")
    write_report(store, [], None)
