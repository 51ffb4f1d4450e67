"""A folder in which each video is one clip, labelled by a table or by its subfolders."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from mlbcli.annotations.collection import Annotations, check_id, is_subset
from mlbcli.annotations.columns import fields_named, mostly
from mlbcli.annotations.numbers import NumberReader
from mlbcli.annotations.pitches import is_type
from mlbcli.annotations.rows import Row, Rows, rows_of
from mlbcli.annotations.sheets import Sheet, read_sheet
from mlbcli.annotations.spelling import UNKNOWN, letters, plain_id
from mlbcli.annotations.spreadsheet import add_rows
from mlbcli.annotations.video_ids import VIDEO_SUFFIXES, is_url
from mlbcli.core.errors import MlbError
from mlbcli.core.progress import counted, listed

# A column of one of these may name the files. Any other known field matches only by chance.
_NAMING_FIELDS = {"video", "clip_id", "play_id"}
_ID_HEADER = "id$|name|file|clip|video"


class ClipFiles:
    """The videos under a folder, by clip id. `skip` is a folder of mlb's own output."""

    def __init__(self, folder: Path, skip: Path) -> None:
        self.folder, paths = folder, sorted(_videos_under(folder, skip))
        if not paths:
            raise MlbError(f"There is no video in {folder}, or in the folders under it.")
        self.paths = dict(zip(_ids(paths), paths, strict=True))
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for clip_id, path in self.paths.items():
            for key in {_key(clip_id), *_endings(path)}:
                self._by_key[key].append(clip_id)

    def file(self, clip_id: str) -> tuple[str, str]:
        check_id(clip_id, "clip id")
        return clip_id, f"{self.folder}/{self.paths[clip_id]}"

    def named_by(self, cell: str) -> list[str]:
        """The files that a name, a path or a link may stand for."""
        keys = _endings(cell.replace("\\", "/"))
        if is_url(cell):
            keys = [_key(part) for part in reversed(re.split(r"[/?&=#]", unquote(cell))[3:])]
        found = next((self._by_key[key] for key in keys if key in self._by_key), [])
        return [cell] if cell in found else found


def _videos_under(folder: Path, skip: Path) -> Iterator[str]:
    seen = {str(skip)}
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen and parent != str(folder):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        inside = Path(parent).relative_to(folder)
        for name in names:
            if name[0] != "." and os.path.splitext(name)[1].lower() in VIDEO_SUFFIXES:
                yield (inside / name).as_posix()


def _stem(path: str) -> str:
    while (split := os.path.splitext(path))[1].lower() in VIDEO_SUFFIXES:
        path = split[0]
    return path


def _ids(paths: list[str]) -> list[str]:
    """Each file's stem; with its folders if another has that stem; and then with its suffix."""
    ids = [_stem(path).rpartition("/")[2] for path in paths]
    for longer in ([_stem(path).replace("/", "_") for path in paths], paths):
        uses = Counter(ids)
        ids = [own if uses[own] == 1 else other for own, other in zip(ids, longer, strict=True)]
    return ids


def _key(name: str) -> str:
    """A spreadsheet drops the zeros of 007, and macOS spells accents in its own way."""
    name = normalize("NFC", plain_id(_stem(name))).casefold()
    return name.lstrip("0") or name[:1] if name.isdigit() else name


def _endings(path: str) -> list[str]:
    """Longest first: "a/b.mp4" gives "a/b" and "b". yt-dlp's "Title [ID].mp4" also gives ID."""
    parts = path.split("/")
    endings = [_key("/".join(parts[first:])) for first in range(len(parts))]
    return endings + re.findall(r"\[([^]]+)\]$", endings[-1])


def read_clip_folder(files: ClipFiles, table: Path | None, into: Annotations) -> None:
    rows = (
        _joined(files, read_sheet(table, into.notes), into)
        if table
        else _by_folder(files, into.notes)
    )
    add_rows(rows, files.folder, into)


def _by_folder(files: ClipFiles, notes: list[str]) -> Rows:
    """A folder such as `train` is a subset, and the innermost other one is a type or a label."""
    folders = {clip_id: path.split("/")[:-1] for clip_id, path in files.paths.items()}
    classes = {
        clip_id: next((name for name in reversed(names) if not is_subset(name)), UNKNOWN)
        for clip_id, names in folders.items()
    }
    found = sorted(set(classes.values()) - {UNKNOWN})
    field = "type" if mostly(is_type, found) else "labels"
    if found:
        notes.append(f"With no table, folders give the {field}: {listed(found)}.")
    rows = []
    for clip_id, names in folders.items():
        cells = {field: classes[clip_id], "subset": next(filter(is_subset, names), UNKNOWN)}
        rows.append(Row((file := files.file(clip_id))[1], cells, file))
    return Rows(rows, NumberReader([], ","))


def _joined(files: ClipFiles, sheet: Sheet, into: Annotations) -> Rows:
    place, matches = _join_column(files, sheet, into.options.join)
    header, table = sheet.headers[place], rows_of(sheet, notes := list[str](), place)
    paired: dict[str, list[Row]] = defaultdict(list)
    for row, cell, clip_ids in zip(table.rows, sheet.columns[place], matches, strict=True):
        if len(clip_ids) > 1:
            paths = " or ".join(files.paths[clip_id] for clip_id in clip_ids[:2])
            raise MlbError(f'{row.place}: "{cell}" could be {paths}. Write its folder too.')
        # Searches that overlap give the same row twice.
        if clip_ids and all(row.cells != other.cells for other in paired[clip_ids[0]][:1]):
            paired[clip_ids[0]].append(replace(row, file=files.file(clip_ids[0])))
    rowless = [clip_id for clip_id in files.paths if clip_id not in paired]
    fileless = [
        cell for cell, found in zip(sheet.columns[place], matches, strict=True) if not found
    ]
    into.notes += [f'Joined {counted(len(paired), "file")} to {sheet.path.name} on "{header}".']
    if rowless:
        count = counted(len(rowless), "file")
        into.notes.append(f"{count} had no row, and so no labels: {listed(rowless, 3)}.")
    if fileless:
        into.notes.append(f"{counted(len(fileless), 'row')} had no file: {listed(fileless, 1)}.")
    into.notes += notes
    bare = [Row(file[1], {"subset": UNKNOWN}, file) for file in map(files.file, rowless)]
    return replace(table, rows=[row for rows in paired.values() for row in rows] + bare)


def _join_column(files: ClipFiles, sheet: Sheet, wanted: str | None) -> tuple[int, list[list[str]]]:
    """The column that names the most files, and the files that each of its cells names."""
    fields = [fields_named(header).keys() for header in sheet.headers]
    places = [place for place, own in enumerate(fields) if not own or own & _NAMING_FIELDS]
    if wanted is not None:
        places = [at for at, name in enumerate(sheet.headers) if letters(name) == letters(wanted)]
        if not places:
            have = listed(sheet.headers, 20)
            raise MlbError(f'{sheet.path} has no column "{wanted}" (have: {have}).')
    named_by, first_ids, counts = cache(files.named_by), list(files.paths)[:3], {}
    for place in places:
        cells = [cell for cell in set(sheet.columns[place]) if cell and named_by(cell)]
        # A row's number, or a zone, matches files that have numbers for names.
        is_counter = all(plain_id(cell).isdigit() and len(cell) < 7 for cell in cells)
        is_meant = wanted or fields[place] or re.search(_ID_HEADER, letters(sheet.headers[place]))
        counts[place] = (
            len({k for c in cells for k in named_by(c)}) if is_meant or not is_counter else 0
        )
    if not (most := max(counts.values(), default=0)):
        raise MlbError(
            f"No column of {sheet.path} holds the files' names, such as {listed(first_ids)}. "
            "A name, a path or a link will do. A column of plain numbers needs --join COLUMN."
        )
    rivals = sorted((p for p in places if 2 * counts[p] > most), key=lambda p: -counts[p])
    best, *others = [place for place in rivals if fields[place]] or rivals
    matches = list(map(named_by, sheet.columns[best]))
    for other in others:
        pairs = zip(matches, map(named_by, sheet.columns[other]), strict=True)
        if any(own and theirs and set(own).isdisjoint(theirs) for own, theirs in pairs):
            raise MlbError(
                f'In {sheet.path}, both "{sheet.headers[best]}" and "{sheet.headers[other]}" could '
                "name the files, and they disagree. Choose one with --join COLUMN."
            )
    return best, matches
