"""The JSON layouts of the MLB-YouTube release: segmented, negative, continuous and captions."""

import difflib
import json
from collections import Counter
from pathlib import Path
from typing import Any

from mlbcli.annotations.collection import Annotations, check_interval, class_name, subset_name
from mlbcli.core.errors import MlbError
from mlbcli.core.names import ACTIVITIES, PITCH_TYPES, Kind
from mlbcli.core.records import WRAPPED, Caption, Clip, Event

# These two games ran past midnight, and the release's later times are a day too early.
WRAPPED_GAMES = ("69IR_xSLCqY", "bvRXWmVhJqw")
DAY_S = 86_400
_ROUNDING_S = 1e-3

_KEYS = {
    Kind.SEGMENTED: {"url", "start", "end", "subset", "labels", "type", "speed"},
    Kind.CONTINUOUS: {"url", "start", "end", "subset", "annotations"},
    Kind.NEGATIVE: {"ytid", "interval"},
}


def read_released(text: str, path: Path, into: Annotations) -> None:
    try:
        entries = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError, MlbError) as error:
        raise MlbError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(entries, dict) or not entries:
        raise MlbError(f"{path} must hold one JSON object, with an entry for each clip id.")
    ignored: set[str] = set()
    for key, entry in entries.items():
        try:
            if isinstance(entry, list):
                _read_captions(key, entry, into)
            else:
                ignored |= _read_clip(key, entry, path, into)
        except MlbError as error:
            raise MlbError(f'{path}, entry "{key}": {error}') from error
    own = [clip for key in entries if (clip := into.clips.get(key)) and clip.kind != Kind.NEGATIVE]
    if any(clip.subset for clip in own) and (bare := [clip for clip in own if not clip.subset]):
        raise MlbError(
            f'{path}, entry "{bare[0].clip_id}": "subset" is missing, but others have one.'
        )
    if ignored:
        into.notes.append(f"{path.name}: ignored the keys {', '.join(sorted(ignored))}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(unique := dict(pairs)) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise MlbError(f'the key "{repeated}" is repeated. Give each clip its own id.')
    return unique


def _get(entry: Any, key: str, kind: type) -> Any:
    if not isinstance(entry, dict) or key not in entry:
        raise MlbError(f'"{key}" is missing. docs/annotations.md shows the layouts.')
    return _typed(entry[key], key, kind)


def _typed(value: Any, key: str, kind: type) -> Any:
    if kind is float and type(value) is int and abs(value) < 2**53:
        return float(value)
    if not isinstance(value, kind):
        expected = {float: "a number", str: "text", list: "a list"}[kind]
        raise MlbError(f'"{key}" is {json.dumps(value)[:60]}; expected {expected}.')
    return value


def _pair(entry: Any, key: str) -> list[float]:
    times = [_typed(time, key, float) for time in _get(entry, key, list)]
    if len(times) != 2:
        raise MlbError(f'"{key}" must be [start, end].')
    return times


def _known(text: Any, what: str, names: tuple[str, ...]) -> str:
    name = class_name(_typed(text, what, str))
    if name not in names:
        close = difflib.get_close_matches(name, names, n=1)
        advice = f'Did you mean "{close[0]}"?' if close else "Use a CSV for classes of your own."
        raise MlbError(f'the {what} "{text}" is not one of {", ".join(names)}. {advice}')
    return name


def _read_clip(clip_id: str, entry: Any, path: Path, into: Annotations) -> set[str]:
    """Gives the keys that it did not use."""
    if isinstance(entry, dict) and entry.keys() & _KEYS[Kind.NEGATIVE]:
        kind, video = Kind.NEGATIVE, _get(entry, "ytid", str)
        start_s, end_s = _pair(entry, "interval")
    else:
        video = _get(entry, "url", str)
        kind = Kind.CONTINUOUS if "annotations" in entry else Kind.SEGMENTED
        start_s, end_s = _get(entry, "start", float), _get(entry, "end", float)

    video_id = into.video_id(video.strip(), path.parent)
    flags: tuple[str, ...] = ()
    if video_id in WRAPPED_GAMES and -DAY_S < start_s < -DAY_S / 2:
        start_s, end_s, flags = start_s + DAY_S, end_s + DAY_S, (WRAPPED,)
    check_interval(start_s, end_s)

    labels: list[str] = []
    if kind is Kind.SEGMENTED:
        labels = [_known(label, "label", ACTIVITIES) for label in _get(entry, "labels", list)]
    elif kind is Kind.CONTINUOUS:
        events = _read_events(clip_id, _get(entry, "annotations", list), start_s, end_s - start_s)
        into.events += events
        labels = [event.label for event in events]
    has_type, has_speed = (entry.get(key) is not None for key in ("type", "speed"))
    into.add_clip(
        Clip(
            clip_id=clip_id,
            kind=kind,
            video_id=video_id,
            start_s=start_s,
            end_s=end_s,
            subset=None if entry.get("subset") is None else subset_name(_get(entry, "subset", str)),
            labels=tuple(dict.fromkeys(labels)),
            pitch_type=_known(entry["type"], "type", PITCH_TYPES) if has_type else None,
            speed_mph=_get(entry, "speed", float) if has_speed else None,
            flags=flags,
            annotation_file=str(path),
        )
    )
    return set(entry) - _KEYS[kind] - {"subset"}


def _read_events(
    clip_id: str, entries: list[Any], clip_start_s: float, duration_s: float
) -> list[Event]:
    events = []
    for number, entry in enumerate(entries):
        label = _known(_get(entry, "label", str), "label", ACTIVITIES)
        start_s, end_s = _pair(entry, "segment")
        if not 0 <= start_s < end_s <= duration_s + _ROUNDING_S:
            raise MlbError(
                f'the "{label}" segment is [{start_s:g}, {end_s:g}]. A segment runs forwards, in '
                f"seconds from the start of its clip, which lasts {duration_s:g} s."
            )
        start_s, end_s = clip_start_s + start_s, clip_start_s + end_s
        events.append(
            Event(clip_id=clip_id, number=number, label=label, start_s=start_s, end_s=end_s)
        )
    return events


def _read_captions(video_id: str, entries: list[Any], into: Annotations) -> None:
    into.captions[video_id] = [
        Caption(
            video_id=video_id,
            number=number,
            start_s=_get(entry, "start", float),
            end_s=_get(entry, "end", float),
            text=_get(entry, "caption", str),
        )
        for number, entry in enumerate(entries)
    ]
