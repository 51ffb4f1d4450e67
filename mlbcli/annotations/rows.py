"""A table's rows under mlb's own names for its fields. Statcast's and Savant's habits end here."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mlbcli.annotations.columns import fields_named, find_columns
from mlbcli.annotations.dates import days_of
from mlbcli.annotations.numbers import NumberReader, speed_unit
from mlbcli.annotations.sheets import Sheet
from mlbcli.annotations.spelling import filled, letters, plain_id
from mlbcli.annotations.video_ids import SAVANT_LINK
from mlbcli.core.errors import MlbError
from mlbcli.core.names import SpeedUnit
from mlbcli.core.progress import listed

_PLAY_ID = r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAMES = ("game", "pitcher", "pitcher_id", "batter")


@dataclass
class Row:
    # For messages: the file and row.
    place: str
    cells: dict[str, str]
    # From a folder of clips: the file's clip id and path.
    file: tuple[str, str] | None = None

    def get(self, field: str) -> str | None:
        return filled(self.cells.get(field, ""))

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except MlbError as error:
            raise MlbError(f"{self.place}: {error}") from error


@dataclass
class Rows:
    rows: list[Row]
    numbers: NumberReader
    # As the speed column's header states it.
    speed_unit: SpeedUnit | None = None


def rows_of(sheet: Sheet, notes: list[str], joined_on: int | None = None) -> Rows:
    """With `joined_on`, that column has already said which file each row is of."""
    skip = set() if joined_on is None else {"video", "play_id"}
    if joined_on is not None and "clip_id" in fields_named(sheet.headers[joined_on]):
        skip.add("clip_id")
    try:
        places = find_columns(sheet.headers, sheet.columns, skip)
    except MlbError as error:
        raise MlbError(f"{sheet.path}: {error}") from error
    if ("start" in places) != ("end" in places):
        missing = "end" if "start" in places else "start"
        raise MlbError(
            f"{sheet.path} needs both times, or none for whole files; missing: {missing}."
        )
    _drop_unneeded(places)
    columns = {field: sheet.columns[place] for field, place in places.items()}
    for field in columns.keys() & _NAMES:
        columns[field] = list(map(plain_id, columns[field]))
    if "player_name" in columns and not _name_players(columns):
        notes.append(
            f"{sheet.path.name}: nothing shows whose name player_name is. If it is the pitcher's, "
            "head it pitcher_name."
        )
    if joined_on is None and "video" not in columns:
        columns["video"] = _savant_links(sheet, columns.get("play_id", []))
        notes.append(f"{sheet.path.name}: each play's id stands for its clip on Savant.")
    if "date" in columns and any(games := _games_by_date(sheet, columns)):
        columns["game"] = games
        notes.append(f"{sheet.path.name}: each date counts as one game.")
    if joined_on is None and "start" not in places:
        notes.append(f"{sheet.path.name}: with no start and end, each clip is a whole video.")
    notes += _column_notes(sheet, places, joined_on)

    numeric = [cell for field in ("start", "end", "speed") for cell in columns.get(field, ())]
    rows = [
        Row(f"{sheet.path}, row {line}", {field: cells[at] for field, cells in columns.items()})
        for at, line in enumerate(sheet.lines)
    ]
    unit = speed_unit(sheet.headers[places["speed"]]) if "speed" in places else None
    return Rows(rows, NumberReader(numeric, sheet.delimiter), unit)


def _drop_unneeded(places: dict[str, int]) -> None:
    is_needed = {
        "date": "game" not in places,
        "play_id": "video" not in places,
        # Beside a pitch's own columns, it tells of the plate appearance.
        "event": "start" in places and places.keys().isdisjoint({"labels", "type", "speed"}),
    }
    for field in (field for field in is_needed if not is_needed[field]):
        places.pop(field, None)


def _name_players(columns: dict[str, list[str]]) -> bool:
    """Statcast numbers its players, and names only those who were searched for."""
    names, evidence = columns.pop("player_name"), {}
    for role in ("pitcher", "batter"):
        numbers = columns.get(role, ())
        pairs = set(zip(numbers, names, strict=False))
        # Each of his numbers has one name; better still if each name has one number.
        evidence[role] = (
            bool(pairs) and len(pairs) == len(set(numbers)),
            len(pairs) == len(set(names)),
        )
    role, other = sorted(evidence, key=evidence.__getitem__, reverse=True)
    # With one name, only the other man's changing numbers can show that it is not his.
    is_shown = other in columns or (len(set(names)) > 1 and all(evidence[role]))
    if is_named := evidence[role][0] and evidence[role] != evidence[other] and is_shown:
        columns[role] = names
    return is_named


def _games_by_date(sheet: Sheet, columns: dict[str, list[str]]) -> list[str]:
    """Only for files of one clip. A broadcast is a game by itself, and a day may have several."""
    uses = Counter(videos := columns.get("video", ()))
    cells = [
        "" if videos and uses[videos[at]] > 1 else cell for at, cell in enumerate(columns["date"])
    ]
    try:
        days = days_of(set(filter(filled, cells)))
    except MlbError as error:
        raise MlbError(f"{sheet.path}: {error}") from error
    return [days.get(cell, "") for cell in cells]


def _savant_links(sheet: Sheet, play_ids: list[str]) -> list[str]:
    if not any(re.fullmatch(_PLAY_ID, play_id) for play_id in play_ids):
        raise MlbError(
            f"{sheet.path} has no column that names each clip's file or link; missing: video. "
            "To join it to a folder of clips, run: mlb index --clips DIR TABLE"
        )
    return [SAVANT_LINK + play_id if filled(play_id) else "" for play_id in play_ids]


def _column_notes(sheet: Sheet, places: dict[str, int], joined_on: int | None) -> list[str]:
    notes, used = [], {*places.values(), joined_on}
    renamed = [
        f'{field} from "{sheet.headers[place]}"'
        for field, place in places.items()
        if field in ("video", "start", "end", "labels", "type", "speed", "outcome", "game")
        and letters(sheet.headers[place]) != field
    ]
    if renamed:
        notes.append(f"{sheet.path.name}: took {', '.join(renamed)}.")
    if ignored := [name for place, name in enumerate(sheet.headers) if name and place not in used]:
        notes.append(f"{sheet.path.name}: ignored the columns {listed(ignored)}.")
    return notes
