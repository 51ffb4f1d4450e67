"""Options that come as a group, which Typer lacks: a function of options that gives one value."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import get_args

from typer import Typer


class From:
    """Marks a parameter as the result of `make`, whose own options take its place."""

    def __init__(self, make: Callable[..., object], without: tuple[str, ...] = ()) -> None:
        self.make = make
        parameters = inspect.signature(make).parameters.values()
        self.options = [each for each in parameters if each.name not in without]


def command[Command: Callable[..., None]](
    app: Typer, name: str | None = None
) -> Callable[[Command], Command]:
    """As `app.command`. Groups may share an option, and then all get its value."""

    def register(function: Command) -> Command:
        parameters = inspect.signature(function).parameters.values()
        marks = {each.name: get_args(each.annotation)[1:] for each in parameters}
        groups = {key: mark[0] for key, mark in marks.items() if mark and isinstance(mark[0], From)}
        own = [each for each in parameters if each.name not in groups]

        @wraps(function)
        def call(**values: object) -> None:
            made = {
                key: group.make(**{each.name: values[each.name] for each in group.options})
                for key, group in groups.items()
            }
            function(**{each.name: values[each.name] for each in own}, **made)

        options = [*own, *(each for group in groups.values() for each in group.options)]
        by_name = {each.name: each.replace(kind=each.KEYWORD_ONLY) for each in options}
        call.__signature__ = inspect.Signature(list(by_name.values()))  # type: ignore[attr-defined]
        call.__annotations__ = {key: each.annotation for key, each in by_name.items()}
        app.command(name)(call)
        return function

    return register
