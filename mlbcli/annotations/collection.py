"""What every annotation format becomes, and the checks that all of them share."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlbcli.annotations import video_ids
from mlbcli.annotations.spelling import letters
from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_CLIP_S, MAX_CLIPS, MAX_ID_BYTES, MAX_TIME_S
from mlbcli.core.options import TableOptions
from mlbcli.core.records import Caption, Clip, Event

RELEASED_LAYOUT, CSV_LAYOUT, ACTIVITYNET_LAYOUT = "released", "csv", "activitynet"
# A whole file's length until it is read: that of a clip of the release, and near that of Savant's.
ASSUMED_LENGTH_S = 7.0
# An event may end this many seconds after its video, as some of ActivityNet's own do.
OVERRUN_S = 1.0
TRAINING, VALIDATION, TESTING = "training", "validation", "testing"

_SUBSETS = {
    **dict.fromkeys(("train", "training"), TRAINING),
    **dict.fromkeys(("val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TESTING),
}

# An event's label, start and end.
TimedLabel = tuple[str, float, float]


@dataclass
class Annotations:
    # Takes a video's name and its link, its file or None. Only a workspace can tell its id.
    id_of: Callable[[str, str | None], str]
    options: TableOptions = field(default_factory=TableOptions)
    clips: dict[str, Clip] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    captions: dict[str, list[Caption]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def video_id(self, reference: str, folder: Path) -> str:
        name, location = video_ids.locate(reference, folder)
        check_id(name, "video id")
        return self.id_of(name, location)

    def add_stretch(self, clip: Clip, events: list[TimedLabel]) -> None:
        """A continuous clip, with its events in its video's time."""
        self.add_clip(replace(clip, labels=tuple(dict.fromkeys(label for label, _, _ in events))))
        self.events += [
            Event(clip_id=clip.clip_id, number=number, label=label, start_s=start_s, end_s=end_s)
            for number, (label, start_s, end_s) in enumerate(events)
        ]

    def add_clip(self, clip: Clip) -> None:
        check_id(clip.clip_id, "clip id")
        check_interval(clip.start_s, clip.end_s)
        if clip.speed_mph is not None and not 0 < clip.speed_mph < 200:
            raise MlbError(f"the speed is {clip.speed_mph:g}; expected 0 to 200 mph, or nothing.")
        if earlier := self.clips.get(clip.clip_id):
            raise MlbError(
                f'the clip id "{clip.clip_id}" is already used in {earlier.annotation_file}. '
                "Give each clip its own id."
            )
        if len(self.clips) >= MAX_CLIPS:
            raise MlbError(f"there are more than {MAX_CLIPS:,} clips, which is the limit.")
        self.clips[clip.clip_id] = clip


def check_id(text: str, what: str) -> None:
    if not text or not text.isprintable() or len(text.encode()) > MAX_ID_BYTES:
        raise MlbError(
            f"the {what} {text[:60]!r} must be printable text of 1 to {MAX_ID_BYTES} bytes."
        )


def check_interval(start_s: float, end_s: float) -> None:
    if not (math.isfinite(start_s) and math.isfinite(end_s)):
        raise MlbError(f"the times are {start_s} and {end_s}; both must be numbers.")
    if start_s < 0:
        raise MlbError(
            f"the start is negative ({start_s:g} s). Times count from the video's start."
        )
    if end_s <= start_s:
        raise MlbError(f"the end ({end_s:g} s) is not after the start ({start_s:g} s).")
    if end_s > MAX_TIME_S or end_s - start_s > MAX_CLIP_S:
        raise MlbError(
            f"{start_s:g} to {end_s:g} s is past the limits: {MAX_CLIP_S // 3600} hours a "
            f"clip, {MAX_TIME_S // 3600} hours a video. Are the times in seconds?"
        )


def is_subset(text: str) -> bool:
    return letters(text) in _SUBSETS


def subset_name(text: str) -> str:
    if not is_subset(text):
        raise MlbError(f'the subset is "{text}"; expected training, validation or testing.')
    return _SUBSETS[letters(text)]


def class_order(used: Iterable[str], released: tuple[str, ...], clips: Iterable[Clip]) -> list[str]:
    """The release keeps all of its classes, used or not. A user's file has the ones it uses."""
    names = set(used)
    if any(clip.layout == RELEASED_LAYOUT for clip in clips):
        names.update(released)
    return [name for name in released if name in names] + sorted(names.difference(released))
