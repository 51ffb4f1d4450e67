"""A table's rows under mlb's own names for its fields. Statcast's and Savant's habits end here."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mlbcli.annotations.columns import find_columns
from mlbcli.annotations.numbers import NumberReader, iso_dates, speed_unit
from mlbcli.annotations.sheets import Sheet
from mlbcli.annotations.spelling import filled, letters, without_fraction
from mlbcli.core.errors import MlbError
from mlbcli.core.names import SpeedUnit
from mlbcli.core.progress import listed

SAVANT_LINK = "https://baseballsavant.mlb.com/sporty-videos?playId="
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
        columns[field] = list(map(without_fraction, columns[field]))
    if "player_name" in columns:
        _name_players(columns)
    if joined_on is None and "video" not in columns:
        columns["video"] = _savant_links(sheet, columns.get("play_id", []))
        notes.append(f"{sheet.path.name}: each play's id stands for its clip on Savant.")
    if "date" in columns and any(games := _games_by_date(columns)):
        columns["game"] = games
        notes.append(f"{sheet.path.name}: each date counts as one game.")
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


def _name_players(columns: dict[str, list[str]]) -> None:
    """Statcast numbers its players, and names only those who were searched for."""
    names = columns.pop("player_name")
    roles = [
        role
        for role in ("pitcher", "batter")
        if (numbers := columns.get(role))
        and len(set(numbers)) == len(set(names)) == len(set(zip(numbers, names, strict=True)))
    ]
    # Without both columns, there is nothing to show that the names are not the other man's.
    if len(roles) == 1 and "pitcher" in columns and "batter" in columns:
        columns[roles[0]] = names


def _games_by_date(columns: dict[str, list[str]]) -> list[str]:
    """Only for files of one clip. A broadcast is a game by itself, and a day may have several."""
    dates, uses = iso_dates(set(filter(filled, columns["date"]))), Counter(columns.get("video", ()))
    videos = columns.get("video") or [""] * len(columns["date"])
    return [
        dates.get(date, "") if uses[video] <= 1 else ""
        for date, video in zip(columns["date"], videos, strict=True)
    ]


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
