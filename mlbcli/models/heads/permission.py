"""Which head a stored run may import. A run.json alone never runs code."""

import shlex
from collections.abc import Iterable
from pathlib import PurePath

from mlbcli.core.errors import MlbError
from mlbcli.models.heads.own import names_code


def matching_name(stored: str, offered: Iterable[str]) -> str | None:
    """The user's name for a run's head. A file may have moved to another folder since."""
    alike = [name for name in offered if PurePath(name).name == PurePath(stored).name]
    return stored if stored in alike else next(iter(alike), None)


def allowed_head(run: str, stored: str, named: str | None) -> str:
    """The name to build the head by: one that the user gave, or one that names no code."""
    if named is not None:
        if not matching_name(stored, [named]):
            raise MlbError(f'The run "{run}" has the head {stored}, not {named}.')
        return named
    if names_code(stored):
        raise MlbError(
            f'The run "{run}" has a head of its own, and loading it would run that code. If you '
            f"trust it, name it: --head {shlex.quote(stored)} or, in Python, head={stored!r}."
        )
    return stored
