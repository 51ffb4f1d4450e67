"""Checked values from a JSON file."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from mlbcli.annotations.sheets import read_text
from mlbcli.core.errors import MlbError


def read_object(path: Path) -> dict[str, Any]:
    try:
        entries = json.loads(read_text(path), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError, MlbError) as error:
        raise MlbError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(entries, dict) or not entries:
        raise MlbError(f"{path} must hold one JSON object, with an entry for each clip id.")
    return entries


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(unique := dict(pairs)) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise MlbError(f'the key "{repeated}" is repeated. Give each clip its own id.')
    return unique


def value_of(entry: Any, key: str, kind: type) -> Any:
    if not isinstance(entry, dict) or key not in entry:
        raise MlbError(f'"{key}" is missing. docs/annotations.md shows the layouts.')
    return typed(entry[key], key, kind)


def typed(value: Any, key: str, kind: type) -> Any:
    if kind is float and type(value) is int and abs(value) < 2**53:
        return float(value)
    if not isinstance(value, kind):
        expected = {float: "a number", str: "text", list: "a list"}[kind]
        raise MlbError(f'"{key}" is {json.dumps(value)[:60]}; expected {expected}.')
    return value


def time_pair(entry: Any, key: str) -> list[float]:
    times = [typed(time, key, float) for time in value_of(entry, key, list)]
    if len(times) != 2:
        raise MlbError(f'"{key}" must be [start, end].')
    return times
