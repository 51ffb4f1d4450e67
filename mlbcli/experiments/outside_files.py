"""Another model's answers, from a table of clips or from ActivityNet's results."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mlbcli.annotations.columns import fields_named
from mlbcli.annotations.json_values import read_object, time_pair, typed, value_of
from mlbcli.annotations.numbers import FASTEST_PITCH_MPH, KM_PER_MILE, NumberReader, speed_unit
from mlbcli.annotations.pitches import type_name
from mlbcli.annotations.sheets import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, Sheet, read_sheet
from mlbcli.annotations.spelling import class_name, is_empty, letters
from mlbcli.core.errors import MlbError
from mlbcli.core.names import SpeedUnit
from mlbcli.core.progress import listed
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.models.tasks import Form, Task

# Columns that people keep beside their scores.
_NOT_CLASSES = r"|index|unnamed\d+|fold|seed|pred(iction|icted)?|true|truth|target|confidence"


@dataclass
class Detections:
    """One clip's. Times count from its start."""

    # By class number: rows of start, end and score.
    events: dict[int, list[tuple[float, float, float]]] = field(default_factory=dict)
    # Each step's time, and steps x classes, if the file has them.
    steps: tuple[Floats, Floats] | None = None


def class_number(name: str, task: Task, classes: list[str]) -> int | None:
    by_letters = {letters(known): known for known in classes}
    if task.form is Form.REGRESSION:
        by_letters |= dict.fromkeys(("speed", "speedkmh", "speedkph"), classes[0])
    for spelling in (class_name(name), by_letters.get(letters(name)), type_name(name)):
        if spelling in classes:
            return classes.index(spelling)
    return None


def read_clip_scores(
    path: Path, task: Task, classes: list[str], needed: set[str], notes: list[str]
) -> dict[str, Floats]:
    """A row for each clip id. A class that is not `needed` may lack a column, and is then NaN."""
    if path.suffix.lower() not in (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES):
        raise MlbError(f"{path} must be a table, with clip_id and: {listed(classes)}.")
    sheet = read_sheet(path, notes)
    ids = next((at for at, name in enumerate(sheet.headers) if letters(name) == "clipid"), None)
    if ids is None:
        raise MlbError(f"{path} needs the column clip_id, and these: {listed(classes)}.")
    columns = _class_columns(sheet, task, classes, needed, notes)
    numbers = NumberReader([cell for cells in columns.values() for cell in cells], sheet.delimiter)
    if repeated := [key for key, count in Counter(sheet.columns[ids]).items() if count > 1]:
        raise MlbError(f"{path} has more than one row for: {listed(repeated)}.")
    scores = {}
    for at, (line, clip_id) in enumerate(zip(sheet.lines, sheet.columns[ids], strict=True)):
        if all(is_empty(cells[at]) for cells in columns.values()):
            continue
        scores[clip_id] = row = np.full(len(classes), np.nan)
        try:
            for number, cells in columns.items():
                row[number] = _finite(numbers.number(cells[at], f'score of "{classes[number]}"'))
        except MlbError as error:
            raise MlbError(f"{path}, row {line}: {error}") from error
    return _in_mph(scores, sheet) if task.form is Form.REGRESSION and scores else scores


def _in_mph(speeds: dict[str, Floats], sheet: Sheet) -> dict[str, Floats]:
    if rival := next((name for name in sheet.headers if letters(name).startswith("pred")), None):
        raise MlbError(
            f'{sheet.path} has both "speed" and "{rival}". Keep only the answers, headed speed.'
        )
    units = (speed_unit(name) for name in sheet.headers if letters(name).startswith("speed"))
    unit = next(filter(None, units), None)
    if unit is None and (usual := np.median(list(speeds.values()))) > FASTEST_PITCH_MPH:
        raise MlbError(
            f"{sheet.path} has speeds of about {usual:.0f}, which no pitch reaches in mph. If they "
            'are in km/h, head them "speed (km/h)".'
        )
    return {key: own / KM_PER_MILE if unit is SpeedUnit.KMH else own for key, own in speeds.items()}


def _class_columns(
    sheet: Sheet, task: Task, classes: list[str], needed: set[str], notes: list[str]
) -> dict[int, list[str]]:
    columns, unknown, others = {}, [], []
    for header, cells in zip(sheet.headers, sheet.columns, strict=True):
        if (number := class_number(header, task, classes)) is not None:
            if number in columns:
                raise MlbError(f'{sheet.path} has more than one column for "{classes[number]}".')
            columns[number] = cells
        elif not fields_named(header) and not re.fullmatch(_NOT_CLASSES, letters(header)):
            unknown.append(header)
        elif letters(header) not in ("", "clipid"):
            others.append(header)
    missing = [name for at, name in enumerate(classes) if at not in columns and name in needed]
    problems = [f"no column for {listed(missing)}"] if missing else []
    # Leaving out a class that a model chose would count its second choice.
    if unknown and (problems or task.form is not Form.REGRESSION):
        problems.append(f"columns that are no class of {task.name}: {listed(unknown)}")
    if problems:
        wanted = f"a score for each of: {listed(classes, 30)}"
        wanted = "speed" if task.form is Form.REGRESSION else wanted
        raise MlbError(
            f"{sheet.path} has {', and '.join(problems)}. It needs clip_id and {wanted}."
        )
    if others or unknown:
        notes.append(f"{sheet.path.name}: ignored the columns {listed(others + unknown)}.")
    return columns


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise MlbError(f"{value} is not a finite number.")
    return value


def read_detections(path: Path, task: Task, classes: list[str]) -> dict[str, Detections]:
    if path.suffix.lower() != ".json" or not isinstance(
        (content := read_object(path)).get("results"), dict
    ):
        raise MlbError(f'{path} must be JSON in ActivityNet\'s layout, with "results" by clip id.')

    @cache
    def number_of(label: str) -> int:
        if (number := class_number(label, task, classes)) is None:
            raise MlbError(f'"{label}" is no class. The classes are: {listed(classes, 30)}.')
        return number

    clips, steps = {}, content.get("step_scores")
    for clip_id, entries in content["results"].items():
        events = defaultdict(list)
        try:
            for entry in typed(entries, clip_id, list):
                start_s, end_s = map(_finite, time_pair(entry, "segment"))
                if end_s < start_s:
                    raise MlbError(f"the segment [{start_s:g}, {end_s:g}] runs backwards.")
                score = _finite(value_of(entry, "score", float))
                events[number_of(value_of(entry, "label", str))].append((start_s, end_s, score))
            own = steps.get(clip_id) if isinstance(steps, dict) else None
            clips[clip_id] = Detections(events, own and _steps(own, classes))
        except MlbError as error:
            raise MlbError(f'{path}, entry "{clip_id}": {error}') from error
    return clips


def _steps(entry: Any, classes: list[str]) -> tuple[Floats, Floats]:
    try:
        table = np.array([entry["times_s"], *(entry["scores"][name] for name in classes)], float)
        if table.ndim == 2 and np.isfinite(table).all() and (np.diff(table[0]) > 0).all():
            return table[0], table[1:].T
    except (KeyError, TypeError, ValueError):
        pass
    raise MlbError('"step_scores" needs rising "times_s", and as many "scores" for each class.')
