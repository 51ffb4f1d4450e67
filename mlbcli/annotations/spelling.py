"""One spelling for what people write in many."""

import re
from functools import lru_cache
from unicodedata import normalize

from mlbcli.core.names import ACTIVITIES, PITCH_TYPES

_NOTHING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "--"}
# In the labels and subset columns, where an empty cell means something else.
UNKNOWN = "?"


@lru_cache(4096)
def letters(text: str) -> str:
    """What is left of a name when case, spaces and punctuation are ignored."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", text).casefold())


_KNOWN_NAMES = {letters(name): name for name in ACTIVITIES + PITCH_TYPES}


def class_name(text: str) -> str:
    """One spelling for a label: "In_Play" is "in play"."""
    return _KNOWN_NAMES.get(letters(text)) or " ".join(text.lower().split())


def is_empty(cell: str) -> bool:
    return cell.lower() in _NOTHING


def filled(cell: str) -> str | None:
    return None if is_empty(cell) or cell == UNKNOWN else cell


def plain_id(text: str) -> str:
    """pandas may write the id 566740 as 566740.0, and a spreadsheet as 566,740."""
    if re.fullmatch(r"[1-9]\d{0,2}([.,\s]\d{3})+", text):
        return re.sub(r"\D", "", text)
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)
