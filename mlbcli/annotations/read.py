"""Annotation files and folders, read into one checked `Annotations`."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from mlbcli.annotations.collection import Annotations
from mlbcli.annotations.json_layouts import read_released
from mlbcli.annotations.spreadsheet import read_spreadsheet
from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_ANNOTATION_BYTES

_READERS = {".json": read_released, ".csv": read_spreadsheet, ".tsv": read_spreadsheet}


def annotation_files(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        if path.is_dir():
            found = [
                file
                for file in sorted(path.iterdir())
                if file.suffix.lower() in _READERS and not file.name.startswith((".", "~"))
            ]
            if not found:
                raise MlbError(f"{path} holds no .json or .csv file.")
            files += found
        elif not path.is_file():
            raise MlbError(f"There is no file or folder {path}.")
        elif path.suffix.lower() not in _READERS:
            raise MlbError(f"{path} is not a .json or .csv file. Save a spreadsheet as CSV UTF-8.")
        else:
            files.append(path)
    return list(dict.fromkeys(file.parent.resolve() / file.name for file in files))


def read_annotations(files: list[Path], id_of: Callable[[str, str | None], str]) -> Annotations:
    annotations = Annotations(cache(id_of))
    for file in files:
        if file.stat().st_size > MAX_ANNOTATION_BYTES:
            raise MlbError(f"{file} is over the limit of {MAX_ANNOTATION_BYTES // 10**6} MB.")
        try:
            text = file.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise MlbError(
                f"{file} is not UTF-8 text (byte {error.start}). Save it as UTF-8; "
                'spreadsheets call that "CSV UTF-8".'
            ) from error
        _READERS[file.suffix.lower()](text, file, annotations)
    return annotations
