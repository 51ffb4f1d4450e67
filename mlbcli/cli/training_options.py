"""The options of training. A list of values gives one run for each combination."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Annotated, Any

from typer import Option

from mlbcli.cli import parameters as p
from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_FOLDS, MAX_SWEEP_RUNS
from mlbcli.core.names import RecipeName, Until
from mlbcli.core.options import Training, TrainRequest
from mlbcli.models.heads.catalogue import DEFAULT_FOR_POSE, HEADS, HeadSpec
from mlbcli.models.tasks import TASKS

# Each option that takes a list of numbers: their type, and the least and the most.
_RANGES: dict[str, tuple[Callable[[str], float], float, float]] = {
    "epochs": (int, 1, 10_000),
    "lr": (float, 1e-9, 10),
    "batch_size": (int, 1, 65_536),
    "hidden": (int, 1, 8192),
    "dropout": (float, 0, 0.99),
    "seed": (int, 0, 2**32 - 1),
}


def _heads(wanted: Callable[[HeadSpec], object]) -> str:
    return ", ".join(name for name, spec in HEADS.items() if wanted(spec))


def _head_help() -> str:
    usual = TASKS[Training.task].default_head
    others = "".join(
        f"{t.default_head} for {t.name}, " for t in TASKS.values() if t.default_head != usual
    )
    return (
        f"{_heads(lambda head: head.for_clips and not head.takes_skeletons)}. "
        f"For detect also {_heads(lambda head: not head.for_clips)}. "
        f"For pose also {_heads(lambda head: head.takes_skeletons)}. "
        "Your own is module:Class, or an entry point's name. "
        f"By default {DEFAULT_FOR_POSE} for pose, {others}and otherwise {usual}."
    )


def _list_option(metavar: str, text: str) -> Any:
    return Option(metavar=f"{metavar},...", help=text, show_default=False)


Values = str | None
Folds = Annotated[
    int | None,
    Option(
        min=2,
        max=MAX_FOLDS,
        metavar="K",
        help="Cross-validate by game, or with --split pitcher by pitcher.",
    ),
]


def make_requests(
    task: Annotated[str, Option(metavar="NAME", help=f"{', '.join(TASKS)}.")] = Training.task,
    head: Annotated[Values, _list_option("NAME", _head_help())] = None,
    features: Annotated[
        str | None,
        Option(
            metavar="NAME", help="A stored feature set, or pose; by default, what suits the task."
        ),
    ] = None,
    split: p.SplitOption = Training.split,
    folds: Folds = None,
    until: Annotated[
        Until | None,
        Option(help="Hide a pitcher's skeleton from the top of his leg lift, or from release, on."),
    ] = None,
    recipe: Annotated[
        RecipeName, Option(help="Our learning rates and dropout, or the paper's.")
    ] = Training.recipe,
    epochs: Annotated[
        Values, _list_option("N", f"Passes over the training part; {Training.epochs} by default.")
    ] = None,
    lr: Annotated[
        Values, _list_option("X", "The first learning rate; the recipe lowers it.")
    ] = None,
    batch_size: Annotated[Values, _list_option("N", "Clips in a batch.")] = None,
    hidden: Annotated[Values, _list_option("N", "The size of the head's hidden layers.")] = None,
    dropout: Annotated[
        Values, _list_option("P", "The share of features dropped from a clip.")
    ] = None,
    seed: Annotated[
        Values, _list_option("N", "Seeds the weights and batch order; 0 by default.")
    ] = None,
    games: p.Games = None,
) -> list[TrainRequest]:
    """Each option fills the field of its name."""
    options = dict(locals())
    given = {
        name: values for name in ("head", *_RANGES) if (values := options.pop(name)) is not None
    }
    swept = {name: _values(name, values) for name, values in given.items()}
    if (count := math.prod(map(len, swept.values()))) > MAX_SWEEP_RUNS:
        raise MlbError(f"These options give {count:,} runs, and the limit is {MAX_SWEEP_RUNS:,}.")
    shared = replace(TrainRequest(**options), games=p.game_ids(games))
    return [
        replace(shared, **dict(zip(swept, own, strict=True))) for own in product(*swept.values())
    ]


def _values(name: str, text: str) -> list[Any]:
    option, items = f"--{name.replace('_', '-')}", p.split_list([text])
    if not items and name == "head":
        return [Training.head]
    if not items:
        raise MlbError(f"{option} is empty. Give it a value, or leave it out.")
    if name not in _RANGES:
        return list(items)
    (kind, least, most), values = _RANGES[name], []
    for item in items:
        try:
            values.append(kind(item))
        except ValueError:
            values.append(math.nan)
        if not least <= values[-1] <= most:
            numbers = "whole numbers" if kind is int else "numbers with a decimal point"
            raise MlbError(f'{option} has "{item}"; expected {numbers}, from {least} to {most}.')
    return list(dict.fromkeys(values))
