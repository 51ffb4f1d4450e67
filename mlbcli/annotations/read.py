"""Annotation files and folders, read into one checked `Annotations`."""

import shlex
from collections.abc import Callable
from functools import cache
from pathlib import Path

from mlbcli.annotations.activitynet import is_activitynet, read_activitynet
from mlbcli.annotations.clip_folder import ClipFiles, read_clip_folder
from mlbcli.annotations.collection import Annotations
from mlbcli.annotations.json_layouts import read_released
from mlbcli.annotations.json_values import read_object
from mlbcli.annotations.sheets import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, check_size
from mlbcli.annotations.spreadsheet import read_spreadsheet
from mlbcli.core.errors import MlbError
from mlbcli.core.options import TableOptions

_SUFFIXES = (".json", *TEXT_SUFFIXES, *WORKBOOK_SUFFIXES)


def annotation_files(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        if path.is_dir():
            found = [
                file
                for file in sorted(path.iterdir())
                if file.suffix.lower() in _SUFFIXES and not file.name.startswith((".", "~"))
            ]
            if not found:
                raise MlbError(
                    f"{path} holds no table or .json file. For a folder of videos, run: "
                    f"mlb index --clips {shlex.quote(str(path))}"
                )
            files += found
        elif not path.is_file():
            raise MlbError(f"There is no file or folder {path}.")
        elif path.suffix.lower() not in (*_SUFFIXES, ".txt"):  # Excel's "Unicode Text".
            raise MlbError(f"{path} is none of {', '.join(_SUFFIXES)}. Save a table as CSV.")
        else:
            files.append(path)
    for file in files:
        check_size(file)
    return list(dict.fromkeys(file.parent.resolve() / file.name for file in files))


def read_annotations(
    files: list[Path],
    id_of: Callable[[str, str | None], str],
    options: TableOptions | None = None,
    clip_files: ClipFiles | None = None,
) -> Annotations:
    """With `clip_files`, `files` is the one table that describes them, or empty."""
    annotations = Annotations(cache(id_of), options or TableOptions())
    if clip_files:
        if files[1:] or (files and files[0].suffix.lower() == ".json"):
            raise MlbError("--clips takes one table, or none. Put all rows into one.")
        read_clip_folder(clip_files, files[0] if files else None, annotations)
        return annotations
    for file in files:
        if file.suffix.lower() != ".json":
            read_spreadsheet(file, annotations)
        elif is_activitynet(content := read_object(file)):
            read_activitynet(content, file, annotations)
        else:
            read_released(content, file, annotations)
    return annotations
