"""A user's own clips, from a CSV file as people type it and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mlbcli.annotations.collection import CSV_LAYOUT, Annotations, class_name, letters, subset_name
from mlbcli.annotations.numbers import NumberReader
from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_CLIPS
from mlbcli.core.names import Kind
from mlbcli.core.records import MODEL_LABELLED, WRAPPED, Clip

REQUIRED = ("video", "start", "end")
NUMERIC = ("start", "end", "speed")
_HEADER_SEARCH_ROWS = 20
_OTHER_NAMES = {
    "video": ("videoid", "url"),
    "start": ("starts", "starttime"),
    "end": ("ends", "endtime"),
    "clip_id": (),
    "subset": ("split",),
    "labels": ("label",),
    "type": ("pitchtype",),
    "speed": ("speedmph",),
    "kind": (),
    "flags": (),
}
_COLUMNS = {
    name: column for column, others in _OTHER_NAMES.items() for name in (letters(column), *others)
}
# In the labels and subset columns, where an empty cell means something else.
UNKNOWN = "?"
# By the word that marks each, so that any spelling of the rest will do.
_FLAGS = {"wrapped": WRAPPED, "model": MODEL_LABELLED}
_NOTHING = {"", "na", "n/a", "#n/a", "null", "none", "-"}
# The apostrophe that keeps a spreadsheet from running text as a formula, as mlb itself writes it.
_GUARD = re.compile(r"^'(?=[=+\-@])")

Row = dict[str, str]


def read_spreadsheet(text: str, path: Path, into: Annotations) -> None:
    if text.count("\n") > 2 * MAX_CLIPS:
        raise MlbError(f"{path} has more than {MAX_CLIPS:,} clips, which is the limit.")
    delimiter, header_line, header = _find_header(text, path)
    columns = [_COLUMNS.get(letters(name)) for name in header]
    names = list(map(letters, header))
    # mlb exports both, and the id follows from the video.
    if "video" in names and "videoid" in names:
        columns[names.index("videoid")] = None
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        raise MlbError(f'{path} has two columns for "{repeated[0]}". Remove or rename one.')
    if ignored := [
        name for name, column in zip(header, columns, strict=True) if name and not column
    ]:
        into.notes.append(f"{path.name}: ignored the columns {', '.join(ignored)}.")

    rows: dict[int, Row] = {}
    for line, cells in _records(text, delimiter, path):
        if line <= header_line or not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise MlbError(
                f"{path}, row {line}: there are {len(cells)} values for {len(header)} columns. "
                f'Put quotes around a value that holds "{delimiter}".'
            )
        cells += [""] * (len(header) - len(cells))
        rows[line] = {column: cell for column, cell in zip(columns, cells, strict=False) if column}
    if not rows:
        raise MlbError(f"{path} has a header but no clips.")

    numeric = [row.get(name, "") for row in rows.values() for name in NUMERIC]
    numbers = NumberReader(numeric, delimiter)
    has_subsets = any(row.get("subset", "") not in ("", UNKNOWN) for row in rows.values())
    for line, row in rows.items():
        try:
            _read_row(row, numbers, has_subsets, path, into)
        except MlbError as error:
            raise MlbError(f"{path}, row {line}: {error}") from error


def _records(
    text: str, delimiter: str, path: Path, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [_GUARD.sub("", cell.strip()) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise MlbError(f"{path}, row {line}: {error}. Is a quotation mark unclosed?") from error


def _find_header(text: str, path: Path) -> tuple[str, int, list[str]]:
    """The delimiter, and the first row that it splits into the required columns."""
    nearest: set[str | None] = set()
    for delimiter in ",;\t|":
        records = _records(text, delimiter, path, strict=False)
        for line, cells in islice(records, _HEADER_SEARCH_ROWS):
            found = {_COLUMNS.get(letters(cell)) for cell in cells}.intersection(REQUIRED)
            if len(found) == len(REQUIRED):
                last_named = max(index for index, cell in enumerate(cells) if cell)
                return delimiter, line, cells[: last_named + 1]
            nearest = max(nearest, found, key=len)
    missing = ", ".join(name for name in REQUIRED if name not in nearest)
    raise MlbError(
        f"{path} needs a header row with the columns video, start and end; missing: {missing}."
    )


def _read_row(
    row: Row, numbers: NumberReader, has_subsets: bool, path: Path, into: Annotations
) -> None:
    for name in REQUIRED:
        if not row[name]:
            raise MlbError(f'"{name}" is empty. Fill it in, or remove the row.')
    video_id = into.video_id(row["video"], path.parent)
    start_s, end_s = numbers.seconds(row["start"], "start"), numbers.seconds(row["end"], "end")
    kind = row.get("kind", "").lower() or Kind.SEGMENTED.value
    if kind not in (Kind.SEGMENTED, Kind.NEGATIVE):
        raise MlbError(f'the kind is "{row["kind"]}"; a CSV holds segmented and negative clips.')
    subset, pitch_type, speed = (_filled(row.get(name, "")) for name in ("subset", "type", "speed"))
    if has_subsets and not subset and kind == Kind.SEGMENTED:
        raise MlbError("the subset is empty, but other rows have one. Fill in all of them or none.")
    labels = row.get("labels", UNKNOWN)
    into.add_clip(
        Clip(
            clip_id=row.get("clip_id") or f"{video_id}_{start_s:.3f}-{end_s:.3f}",
            kind=Kind(kind),
            video_id=video_id,
            start_s=start_s,
            end_s=end_s,
            subset=subset_name(subset) if subset and subset != UNKNOWN else None,
            labels=None if labels == UNKNOWN else _names(_filled(labels) or ""),
            pitch_type=class_name(pitch_type) if pitch_type else None,
            speed_mph=numbers.number(re.sub(r"(?i)\s*mph$", "", speed), "speed") if speed else None,
            flags=tuple(
                flag for word, flag in _FLAGS.items() if word in row.get("flags", "").lower()
            ),
            layout=CSV_LAYOUT,
            annotation_file=str(path),
        )
    )


def _filled(cell: str) -> str | None:
    return None if cell.lower() in _NOTHING else cell


def _names(cell: str) -> tuple[str, ...]:
    if cell.startswith("[") and cell.endswith("]"):  # As pandas writes a list.
        cell = re.sub(r"""['"]""", ",", cell[1:-1])
    names = (class_name(part) for part in re.split(r"[;,|\n]", cell))
    return tuple(dict.fromkeys(filter(None, names)))
