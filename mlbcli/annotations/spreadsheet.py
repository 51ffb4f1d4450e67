"""A user's own clips and events, from the rows of a table."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from mlbcli.annotations.collection import (
    ASSUMED_LENGTH_S,
    CSV_LAYOUT,
    Annotations,
    check_interval,
    subset_name,
)
from mlbcli.annotations.events import EVENT, ReadRow, add_events
from mlbcli.annotations.numbers import is_on_the_minute
from mlbcli.annotations.pitches import OUTCOME_LABELS, outcome_name, type_name
from mlbcli.annotations.rows import Row, Rows, rows_of
from mlbcli.annotations.sheets import read_sheet
from mlbcli.annotations.spelling import UNKNOWN, class_name, is_empty
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Kind
from mlbcli.core.progress import counted, listed
from mlbcli.core.records import ASSUMED_LENGTH, MODEL_LABELLED, WHOLE_FILE, WRAPPED, Clip

# By the word that marks each, so that any spelling of the rest will do.
_FLAGS = {"wrapped": WRAPPED, "model": MODEL_LABELLED}


def read_spreadsheet(path: Path, into: Annotations) -> None:
    add_rows(rows_of(read_sheet(path, into.notes), into.notes), path, into)


def add_rows(table: Rows, origin: Path, into: Annotations) -> None:
    """`origin` is the file or folder that these clips are later replaced with."""
    has_subsets = any(row.get("subset") for row in table.rows)
    by_kind: dict[str, list[ReadRow]] = defaultdict(list)
    for row in table.rows:
        with row.named_in_errors():
            kind = _kind(row)
            if has_subsets and kind == Kind.SEGMENTED and is_empty(row.cells["subset"]):
                raise MlbError(
                    "the subset is empty, but other rows have one. Fill in all of them or none."
                )
            by_kind[kind].append((row, _clip(row, kind, table, origin, into)))
    events, stretches = by_kind.pop(EVENT, []), by_kind.pop(Kind.CONTINUOUS, [])
    clips = [each for own in by_kind.values() for each in own]
    if into.options.times is None:
        _refuse_clock_times(clips + events)
    _refuse_lacking_times(clips)
    for row, clip in clips:
        with row.named_in_errors():
            into.add_clip(clip)
    add_events(events, stretches, into)
    if odd := [text for row, clip in clips if (text := row.get("outcome")) and clip.labels is None]:
        outcomes = listed(sorted(set(odd)))
        into.notes.append(f"No labels are known for {counted(len(odd), 'clip')} of: {outcomes}.")


def _kind(row: Row) -> str:
    kind = (row.get("kind") or (EVENT if "event" in row.cells else Kind.SEGMENTED)).lower()
    if kind not in (*Kind, EVENT):
        raise MlbError(f'the kind is "{row.get("kind")}"; expected {", ".join(Kind)} or {EVENT}.')
    return kind


def _clip(row: Row, kind: str, table: Rows, origin: Path, into: Annotations) -> Clip:
    """An event is read as a clip too, and is then put into the one that holds it."""
    if not row.file and not row.cells["video"]:
        raise MlbError('"video" is empty. Fill it in, or remove the row.')
    video_id = (
        into.id_of(*row.file) if row.file else into.video_id(row.cells["video"], origin.parent)
    )
    name = row.file[0] if row.file else video_id
    flags = [flag for word, flag in _FLAGS.items() if word in row.cells.get("flags", "").lower()]
    if interval := _interval(row, table, into):
        clip_id = row.cells.get("clip_id") or f"{name}_{interval[0]:.3f}-{interval[1]:.3f}"
    else:
        clip_id = row.cells.get("clip_id") or name
        interval, flags = (0, ASSUMED_LENGTH_S), [*flags, WHOLE_FILE, ASSUMED_LENGTH]
    outcome, unit = outcome_name(row.get("outcome") or ""), table.speed_unit
    subset, speed, (balls, strikes) = row.get("subset"), row.get("speed"), _count(row)
    return Clip(
        clip_id=clip_id,
        kind=Kind.CONTINUOUS if kind == EVENT else Kind(kind),
        video_id=video_id,
        start_s=float(interval[0]),
        end_s=interval[1],
        subset=subset and subset_name(subset),
        labels=_labels(row, outcome),
        pitch_type=type_name(row.get("type") or ""),
        speed_mph=table.numbers.speed_mph(speed, unit or into.options.speed_unit)
        if speed
        else None,
        game=row.get("game") or video_id,
        pitcher=row.get("pitcher"),
        pitcher_id=row.get("pitcher_id"),
        batter=row.get("batter"),
        inning=_small_number(row.get("inning")),
        balls=balls,
        strikes=strikes,
        runners=_runners(row),
        outcome=outcome,
        flags=tuple(flags),
        layout=CSV_LAYOUT,
        annotation_file=str(origin),
    )


def _interval(row: Row, table: Rows, into: Annotations) -> tuple[float, float] | None:
    """None stands for the whole file."""
    start, end = row.cells.get("start", ""), row.cells.get("end", "")
    if is_empty(end) and (is_empty(start) or not start.strip("0:.,")):
        return None
    if not start or not end:
        raise MlbError(f'"{"end" if start else "start"}" is empty. Fill it in, or remove the row.')
    check_interval(*(interval := table.numbers.interval(start, end, into.options.times)))
    return interval


def _labels(row: Row, outcome: str | None) -> tuple[str, ...] | None:
    cell = row.cells.get("labels", row.cells.get("event"))
    if cell is None or cell == UNKNOWN:
        return OUTCOME_LABELS[outcome] if outcome and cell is None else None
    if cell.startswith("[") and cell.endswith("]"):  # As pandas writes a list.
        cell = re.sub(r"""['"]""", ",", cell[1:-1])
    names = () if is_empty(cell) else map(class_name, re.split(r"[;,|\n]", cell))
    return tuple(dict.fromkeys(filter(None, names)))


def _small_number(cell: str | None) -> int | None:
    """Savant writes an inning as "Bot 6"."""
    found = re.fullmatch(r"\D*(\d\d?)([.,]0+|\D*)", cell or "")
    return int(found[1]) if found else None


def _count(row: Row) -> tuple[int | None, int | None]:
    if both := re.fullmatch(r"([0-3]) ?- ?([0-2])", row.cells.get("count", "")):
        return int(both[1]), int(both[2])
    return _small_number(row.get("balls")), _small_number(row.get("strikes"))


def _runners(row: Row) -> int | None:
    """Statcast has a column for each base, which is empty unless it names the runner."""
    bases = [field for field in ("on_first", "on_second", "on_third") if field in row.cells]
    if len(bases) == 3:
        return sum(row.get(base) not in (None, "0") for base in bases)
    return _small_number(row.get("runners"))


def _refuse_clock_times(rows: list[ReadRow]) -> None:
    """A spreadsheet saves a typed 1:02 as 01:02:00, which makes its clip 60 times too long."""
    suspects, lengths_s = [], []
    for row, clip in rows:
        if is_on_the_minute(row.cells.get("start", ""), row.cells.get("end", "")):
            suspects.append((row, clip))
        else:
            lengths_s.append(clip.length_s)
    usual_s = median(lengths_s or [0])
    for row, clip in (each for each in suspects if each[1].length_s > 5 * usual_s):
        raise MlbError(
            f"{row.place}: {row.cells['start']} to {row.cells['end']} lasts "
            f"{counted(round(clip.length_s / 60), 'minute')}. A spreadsheet may have made clock "
            "times of minutes and seconds. If so, run mlb index with --times minutes, and if not, "
            "with --times as-typed."
        )


def _refuse_lacking_times(rows: list[ReadRow]) -> None:
    uses = Counter(clip.video_id for _, clip in rows)
    for row, clip in rows:
        if clip.is_whole_file and uses[clip.video_id] > 1:
            raise MlbError(
                f'{row.place}: with no start and end, this clip is all of "{clip.video_id}", which '
                "other rows use too. Give the times, or keep one row for each file."
            )
