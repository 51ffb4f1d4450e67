"""ActivityNet's layout, in which most datasets of events come, and which mlb exports."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlbcli.annotations.collection import (
    ACTIVITYNET_LAYOUT,
    ASSUMED_LENGTH_S,
    OVERRUN_S,
    TESTING,
    TRAINING,
    VALIDATION,
    Annotations,
    TimedLabel,
    subset_name,
)
from mlbcli.annotations.json_values import time_pair, typed, value_of
from mlbcli.annotations.spelling import class_name
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Kind
from mlbcli.core.progress import counted
from mlbcli.core.records import ASSUMED_LENGTH, MODEL_LABELLED, WHOLE_FILE, WRAPPED, Clip


def is_activitynet(content: dict[str, Any]) -> bool:
    database = content.get("database")
    return isinstance(database, dict) and not database.keys() & {"start", "interval"}


def read_activitynet(content: dict[str, Any], path: Path, into: Annotations) -> None:
    clips, empty = [], 0
    for key, entry in content["database"].items():
        try:
            events = list(map(_event, value_of(entry, "annotations", list)))
            clips.append((clip := _clip(key, entry, events, path, into), _within(clip, events)))
            empty += len(events) - len(clips[-1][1])
        except MlbError as error:
            raise MlbError(f'{path}, entry "{key}": {error}') from error
    if empty:
        into.notes.append(f"{path.name}: left out {counted(empty, 'event')} of no length.")
    subsets = _subsets(clips, path, into.notes)
    for clip, events in (each for each in clips if each[0].subset in subsets):
        clip = replace(clip, subset=subsets[clip.subset])
        try:
            if clip.kind == Kind.CONTINUOUS:
                into.add_stretch(clip, events)
            else:
                labels = tuple(dict.fromkeys(label for label, _, _ in events))
                is_known = content["database"][clip.clip_id].get("labelled", True)
                into.add_clip(replace(clip, labels=labels if is_known else None))
        except MlbError as error:
            raise MlbError(f'{path}, entry "{clip.clip_id}": {error}') from error


def _event(entry: Any) -> TimedLabel:
    label = class_name(value_of(entry, "label", str))
    if not label:
        raise MlbError("a label is empty.")
    times = {"segment": list(map(_number, value_of(entry, "segment", list)))}
    start_s, end_s = time_pair(times, "segment")
    return label, start_s, end_s


def _number(value: Any) -> Any:
    """THUMOS's converters write numbers as text."""
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def _clip(key: str, entry: Any, events: list[TimedLabel], path: Path, into: Annotations) -> Clip:
    """An entry is a whole video, unless it says where it starts, as mlb's do."""

    def optional(name: str, kind: type) -> Any:
        value = _number(entry.get(name)) if kind is float else entry.get(name)
        return None if value is None else typed(value, name, kind)

    video = optional("url", str) or optional("video_id", str) or key
    start_s, length_s = optional("start_s", float), optional("duration", float)
    flags = [flag for flag in (WRAPPED, MODEL_LABELLED) if flag in (optional("flags", list) or ())]
    if start_s is None or WHOLE_FILE in (optional("flags", list) or ()):
        flags.append(WHOLE_FILE)
    if not length_s:
        flags.append(ASSUMED_LENGTH)
        length_s = max([ASSUMED_LENGTH_S, *(end_s for _, _, end_s in events)])
    kind, _, subset = (optional("subset", str) or "").rpartition("-")
    if (kind := optional("kind", str) or kind or Kind.CONTINUOUS) not in tuple(Kind):
        raise MlbError(f'the kind is "{kind}"; expected one of {", ".join(Kind)}.')
    video_id = into.video_id(video.strip(), path.parent)
    return Clip(
        clip_id=key,
        kind=Kind(kind),
        video_id=video_id,
        start_s=start_s or 0.0,
        end_s=round((start_s or 0) + length_s, 6),
        subset=subset_name(subset) if subset else None,
        game=optional("game", str) or video_id,
        flags=tuple(flags),
        layout=ACTIVITYNET_LAYOUT,
        annotation_file=str(path),
    )


def _within(clip: Clip, events: list[TimedLabel]) -> list[TimedLabel]:
    for label, start_s, end_s in events:
        if not -OVERRUN_S <= start_s <= end_s <= clip.length_s + OVERRUN_S:
            raise MlbError(
                f'the "{label}" segment is [{start_s:g}, {end_s:g}]. A segment runs forwards, in '
                f"seconds from the start of its entry, which lasts {clip.length_s:g} s."
            )
    inside = ((label, max(start, 0), min(end, clip.length_s)) for label, start, end in events)
    return [(label, clip.start_s + a, clip.start_s + b) for label, a, b in inside if a < b]


def _subsets(
    clips: list[tuple[Clip, list[TimedLabel]]], path: Path, notes: list[str]
) -> dict[str | None, str | None]:
    """What each subset is used for. One that is not here is left out."""
    stated = {clip.subset for clip, _ in clips}
    annotated = {clip.subset for clip, events in clips if events}
    if stated <= {None}:
        return {None: None}
    # mlb gives no subset to a clip that its split drops, and in training it is dropped again.
    subsets: dict[str | None, str | None] = {subset: subset or TRAINING for subset in stated}
    if VALIDATION in annotated and TRAINING in stated and TESTING not in annotated:
        subsets.pop(TESTING, None)
        subsets[VALIDATION] = TESTING
        notes.append(f"{path.name}: no testing entry has events, so validation is the test part.")
    elif {VALIDATION, TESTING} <= stated and TRAINING not in stated:
        subsets[VALIDATION] = TRAINING
        notes.append(f"{path.name}: there is no training subset, so validation is trained on.")
    return subsets
