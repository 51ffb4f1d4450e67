"""The JSON layouts of the MLB-YouTube release: segmented, negative, continuous and captions."""

import difflib
from pathlib import Path
from typing import Any

from mlbcli.annotations.collection import Annotations, TimedLabel, check_interval, subset_name
from mlbcli.annotations.json_values import time_pair, typed, value_of
from mlbcli.annotations.numbers import in_mph
from mlbcli.annotations.pitches import type_name
from mlbcli.annotations.spelling import class_name
from mlbcli.core.errors import MlbError
from mlbcli.core.names import ACTIVITIES, PITCH_TYPES, Kind
from mlbcli.core.records import WRAPPED, Caption, Clip

# These two games ran past midnight, and the release's later times are a day too early.
WRAPPED_GAMES = ("69IR_xSLCqY", "bvRXWmVhJqw")
DAY_S = 86_400
_ROUNDING_S = 1e-3

_KEYS = {
    Kind.SEGMENTED: {"url", "start", "end", "subset", "labels", "type", "speed"},
    Kind.CONTINUOUS: {"url", "start", "end", "subset", "annotations"},
    Kind.NEGATIVE: {"ytid", "interval"},
}


def read_released(entries: dict[str, Any], path: Path, into: Annotations) -> None:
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


def _known(text: Any, what: str, names: tuple[str, ...]) -> str:
    name = class_name(typed(text, what, str))
    if name not in names:
        close = difflib.get_close_matches(name, names, n=1)
        own = "Classes of your own go in a table, or in ActivityNet's layout."
        advice = f'Did you mean "{close[0]}"?' if close else own
        raise MlbError(f'the {what} "{text}" is not one of {", ".join(names)}. {advice}')
    return name


def _read_clip(clip_id: str, entry: Any, path: Path, into: Annotations) -> set[str]:
    """Gives the keys that it did not use."""
    if isinstance(entry, dict) and entry.keys() & _KEYS[Kind.NEGATIVE]:
        kind, video = Kind.NEGATIVE, value_of(entry, "ytid", str)
        start_s, end_s = time_pair(entry, "interval")
    else:
        video = value_of(entry, "url", str)
        kind = Kind.CONTINUOUS if "annotations" in entry else Kind.SEGMENTED
        start_s, end_s = value_of(entry, "start", float), value_of(entry, "end", float)

    video_id = into.video_id(video.strip(), path.parent)
    flags: tuple[str, ...] = ()
    if video_id in WRAPPED_GAMES and -DAY_S < start_s < -DAY_S / 2:
        start_s, end_s, flags = start_s + DAY_S, end_s + DAY_S, (WRAPPED,)
    check_interval(start_s, end_s)

    has_type, has_speed = (entry.get(key) is not None for key in ("type", "speed"))
    speed = value_of(entry, "speed", float) if has_speed else None
    clip = Clip(
        clip_id=clip_id,
        kind=kind,
        video_id=video_id,
        start_s=start_s,
        end_s=end_s,
        subset=None if entry.get("subset") is None else subset_name(value_of(entry, "subset", str)),
        labels=_labels(entry) if kind is Kind.SEGMENTED else (),
        pitch_type=_type(value_of(entry, "type", str)) if has_type else None,
        speed_mph=speed and in_mph(speed, into.options.speed_unit),
        flags=flags,
        annotation_file=str(path),
    )
    if kind is Kind.CONTINUOUS:
        into.add_stretch(clip, [_event(e, clip) for e in value_of(entry, "annotations", list)])
    else:
        into.add_clip(clip)
    return set(entry) - _KEYS[kind] - {"subset"}


def _labels(entry: Any) -> tuple[str, ...]:
    labels = (_known(label, "label", ACTIVITIES) for label in value_of(entry, "labels", list))
    return tuple(dict.fromkeys(labels))


def _type(text: str) -> str | None:
    return (name := type_name(text)) and _known(name, "type", PITCH_TYPES)


def _event(entry: Any, clip: Clip) -> TimedLabel:
    label = _known(value_of(entry, "label", str), "label", ACTIVITIES)
    start_s, end_s = time_pair(entry, "segment")
    if not 0 <= start_s < end_s <= clip.length_s + _ROUNDING_S:
        raise MlbError(
            f'the "{label}" segment is [{start_s:g}, {end_s:g}]. A segment runs forwards, in '
            f"seconds from the start of its clip, which lasts {clip.length_s:g} s."
        )
    return label, clip.start_s + start_s, clip.start_s + end_s


def _read_captions(video_id: str, entries: list[Any], into: Annotations) -> None:
    into.captions[video_id] = [
        Caption(
            video_id=video_id,
            number=number,
            start_s=value_of(entry, "start", float),
            end_s=value_of(entry, "end", float),
            text=value_of(entry, "caption", str),
        )
        for number, entry in enumerate(entries)
    ]
