"""The commands that train, score and compare."""

import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from mlbcli.cli import parameters as p
from mlbcli.cli.groups import From, command
from mlbcli.cli.training_options import Folds, make_requests
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Format, Grouping, SplitRule
from mlbcli.core.options import Job, TrainRequest

if TYPE_CHECKING:
    from mlbcli.experiments.results import StreamGroup

commands = Typer()


@command(commands)
def train(
    store: p.Workspace,
    reporter: p.Console,
    requests: Annotated[list[TrainRequest], From(make_requests)],
    job: Annotated[Job, From(p.make_job, without=("games", "task", "kinds", "limit"))],
    name: Annotated[
        str | None,
        Option(metavar="RUN", help="The run's folder in runs/; --force replaces one of that name."),
    ] = None,
) -> None:
    """Train a head on features, and predict its test part.

    Lists of values give one run for each combination. Without --features, each set that suits the
    task gets a run.

    Example: mlb train --task type --head mean,lstm --lr 1e-3,1e-2 --seed 0,1,2
    """
    from mlbcli.stages.train.stage import train

    trained = train(store, requests, job, reporter, name)
    if not (names := list(dict.fromkeys(trained.names.values()))):
        raise MlbError("\n".join(dict.fromkeys(trained.errors.values())))
    reporter.done(f"Next: mlb {'compare' if len(requests) > 1 else 'eval'} {shlex.join(names)}")
    failed = (
        f"No run{run.head and f' of {run.head}'} on {run.features}: {why}"
        for run, why in trained.errors.items()
    )
    reporter.warn(dict.fromkeys(failed))


@command(commands, "eval")
def evaluate(
    store: p.Workspace,
    reporter: p.Console,
    form: p.OutputFormat,
    runs: p.Runs = None,
    by: Annotated[Grouping | None, Option(help="Also score each game, or each pitcher.")] = None,
    predictions: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Score another model: a table of clip_id and each class's score, or speed; for "
            "detect, ActivityNet's results. The options below describe it.",
        ),
    ] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="activity by default.")] = None,
    split: Annotated[SplitRule | None, Option(help="clean by default.")] = None,
    folds: Folds = None,
    games: p.Games = None,
    name: Annotated[
        str | None, Option(metavar="RUN", help="Keep it as this run, for mlb compare.")
    ] = None,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="Seeds of one name share a row there.")
    ] = 0,
    force: Annotated[bool, Option("--force", help="Replace a run of that name.")] = False,
) -> None:
    """Print the test scores of runs, or of another model's predictions.

    A run is given by its name or its folder. Matching RGB and flow runs also give a two-stream
    score.

    Example: mlb eval --predictions theirs.csv --task type
    """
    from mlbcli.experiments import evaluation
    from mlbcli.experiments.results import StreamGroup

    if predictions is None:
        if task or split or folds or games or name or seed or force:
            raise MlbError(
                "--task, --split, --folds, --games, --name, --seed and --force go with "
                "--predictions FILE. To choose among runs, name them."
            )
        groups, errors = evaluation.evaluate(store, runs or [])
    elif runs:
        raise MlbError(
            "Give runs or --predictions. To set them side by side: --name, then mlb compare"
        )
    else:
        from mlbcli.stages.train.outside import score_file

        request = TrainRequest(
            task=task or TrainRequest.task,
            split=split or TrainRequest.split,
            folds=folds,
            games=p.game_ids(games),
            seed=seed,
        )
        result = score_file(store, predictions, request, name, force, reporter)
        groups, errors = [StreamGroup([result])], []
    _print_results(groups, form, by)
    reporter.warn(errors)


def _print_results(groups: list["StreamGroup"], form: Format, by: Grouping | None) -> None:
    from mlbcli.cli.console import print_as
    from mlbcli.output.result_data import run_objects, tidy_rows
    from mlbcli.output.result_tables import result_tables

    if by is Grouping.PITCHER and not any(each.runs[0].roster.pitchers for each in groups):
        raise MlbError(
            "No test clip names a pitcher. Give the table a pitcher column or, for the release's "
            "pitch clips, run: mlb index --play-by-play PATH"
        )
    tables = (table for each in groups for table in result_tables(each, by))
    objects, rows = partial(run_objects, groups, by), partial(tidy_rows, groups, by)
    print_as(form, lambda: tables, objects, rows)


@command(commands)
def compare(
    store: p.Workspace,
    reporter: p.Console,
    form: p.OutputFormat,
    runs: p.Runs = None,
    task: Annotated[str | None, Option(metavar="NAME", help="Only this task's runs.")] = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="As in eval's JSON; by default map, accuracy or mae."),
    ] = None,
    shared_clips: Annotated[
        bool, Option("--shared-clips", help="Score the runs on only the test clips that all have.")
    ] = False,
) -> None:
    """Print one table a task, with each model's difference from the best.

    Runs that differ only in seed share a row. The validation part chooses among a model's settings.

    Example: mlb compare --task type --format latex
    """
    from mlbcli.cli.console import print_as
    from mlbcli.experiments.evaluation import comparable
    from mlbcli.experiments.ranking import Ranking
    from mlbcli.output.ranking_tables import ranking_objects, ranking_rows, ranking_table

    groups, problems = comparable(store, runs or [], task, shared_clips, reporter)
    rankings = [Ranking(results, metric) for results in groups]

    def objects() -> list[dict[str, object]]:
        return [row for ranking in rankings for row in ranking_objects(ranking)]

    print_as(form, lambda: map(ranking_table, rankings), objects, lambda: ranking_rows(objects()))
    reporter.warn(problems)
