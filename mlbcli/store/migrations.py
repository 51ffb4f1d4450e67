"""How the rows of each older manifest format become those of the next. They run on reading."""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]


def _allow_parts(video: Fields) -> Fields:
    """In format 1 every video was a whole file, and was known by that file's content."""
    whole = {"header_fingerprint": None, "parts": None, "fetched_s": None}
    return {"file_fingerprint": video.get("fingerprint"), **whole, **video}


# By manifest, oldest first. Each leaves a newer row as it is, because rows in a journal, and those
# of a file that a user has saved with pandas, do not say which format they have.
_MIGRATIONS: dict[str, list[Callable[[Fields], Fields]]] = {"videos": [_allow_parts]}


def migrated(manifest: str, rows: list[Fields]) -> list[Fields]:
    for migration in _MIGRATIONS.get(manifest, ()):
        rows = list(map(migration, rows))
    return rows
