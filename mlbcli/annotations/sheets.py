"""A table's header and cells, from a CSV file or a workbook as people save them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, time, timedelta
from itertools import islice
from pathlib import Path

from mlbcli.annotations.columns import fields_named
from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_ANNOTATION_BYTES, MAX_CLIPS

TEXT_SUFFIXES, WORKBOOK_SUFFIXES = (".csv", ".tsv"), (".xlsx", ".xlsm", ".xls", ".ods")
_HEADER_SEARCH_ROWS = 20
# The apostrophe that keeps a spreadsheet from running text as a formula, as mlb itself writes it.
_GUARD = re.compile(r"^'(?=[=+\-@])")
# A last row of sums, or the end of a pasted block of code.
_FOOTER = r"(?i)(grand )?totals?:?|```"

Record = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    path: Path
    headers: list[str]
    # The number of each row in the file, and the cells of each column.
    lines: list[int]
    columns: list[list[str]]
    # It hints at the decimal mark.
    delimiter: str


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_ANNOTATION_BYTES:
        raise MlbError(f"{path} is over the limit of {MAX_ANNOTATION_BYTES // 10**6} MB.")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        from charset_normalizer import from_path

        # Short texts fit many code pages, so only those that spreadsheets write are tried.
        found = from_path(path, cp_isolation=["utf_16", "utf_32", "cp1252"]).best()
        if found is None:
            raise MlbError(
                f'{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as "CSV UTF-8".'
            ) from None
        return str(found)


def read_sheet(path: Path, notes: list[str]) -> Sheet:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _sheet(path, _best_worksheet(path, notes), ",")
    if (text := read_text(path)).count("\n") > 2 * MAX_CLIPS:
        raise MlbError(f"{path} has more than {MAX_CLIPS:,} clips, which is the limit.")
    delimiter = max(",;\t|", key=lambda mark: _header(_records(text, mark, path, False))[0])
    return _sheet(path, list(_records(text, delimiter, path, strict=True)), delimiter)


def _records(text: str, delimiter: str, path: Path, strict: bool) -> Iterator[Record]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, list(map(str.strip, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise MlbError(f"{path}, row {line}: {error}. Is a quotation mark unclosed?") from error


def _best_worksheet(path: Path, notes: list[str]) -> list[Record]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            grids = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise MlbError(f"{path} cannot be read as a workbook ({error}).") from error
    sheets = {
        name: [(line, list(map(_text, row))) for line, row in enumerate(grid, 1)]
        for name, grid in grids.items()
    }
    fields = {name: _header(records)[0] for name, records in sheets.items()}
    best, *rivals = (name for name in fields if fields[name] == max(fields.values()))
    if rivals and fields[best]:
        raise MlbError(
            f'{path} has clips on the sheets "{best}" and "{rivals[0]}". Save each as its own file.'
        )
    if sum(map(bool, sheets.values())) > 1:
        notes.append(f'{path.name}: read only the sheet "{best}".')
    return sheets[best]


def _text(value: object) -> str:
    """A workbook's cell, as it would be typed."""
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def _header(records: Iterable[Record]) -> tuple[int, Record]:
    """The most fields that an early row names, and the first such row."""
    early = islice(records, _HEADER_SEARCH_ROWS)
    counts = ((len({f for cell in row[1] for f in fields_named(cell[:40])}), row) for row in early)
    return max(counts, key=lambda each: each[0], default=(0, (0, [])))


def _sheet(path: Path, records: list[Record], delimiter: str) -> Sheet:
    fields, (header_line, header) = _header(records)
    if not fields:
        raise MlbError(
            f"{path} needs a header row, with columns such as video, start, end, labels and type."
        )
    width, rows = 1 + max(place for place, cell in enumerate(header) if cell), {}
    for line, cells in records:
        if line <= header_line or not any(cells) or cells == header:
            continue
        if any(cells[width:]):
            raise MlbError(
                f"{path}, row {line}: there are {len(cells)} values for {width} columns. "
                f'Put quotes around a value that holds "{delimiter}".'
            )
        rows[line] = cells[:width] + [""] * (width - len(cells))
    if rows and re.fullmatch(_FOOTER, next(filter(None, rows[max(rows)]))):
        rows.popitem()
    if not rows:
        raise MlbError(f"{path} has a header but no clips.")
    columns = [
        [_GUARD.sub("", cell) if cell[:1] == "'" else cell for cell in column]
        for column in zip(*rows.values(), strict=True)
    ]
    return Sheet(path, header[:width], list(rows), columns, delimiter)
