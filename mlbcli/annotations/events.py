"""A table's events, put into the continuous clips that hold them."""

from collections import defaultdict
from dataclasses import replace

from mlbcli.annotations.collection import ASSUMED_LENGTH_S, CSV_LAYOUT, Annotations, TimedLabel
from mlbcli.annotations.rows import Row
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Kind
from mlbcli.core.records import ASSUMED_LENGTH, MODEL_LABELLED, WHOLE_FILE, Clip

# The kind of an event's row.
EVENT = "event"

ReadRow = tuple[Row, Clip]


def add_events(events: list[ReadRow], stretches: list[ReadRow], into: Annotations) -> None:
    """A video with events and no continuous clip is one such clip from end to end."""
    if stretches and not events:
        # mlb's own export lists each continuous clip's labels, without their times.
        if any(len(clip.labels or ()) != 1 or "flags" in row.cells for row, clip in stretches):
            raise MlbError(
                f"{stretches[0][0].place}: continuous clips need rows of the kind {EVENT}, with "
                "their own times. To keep a workspace's events, use: mlb export annotations"
            )
        events, stretches = stretches, []
    holders: dict[str, list[ReadRow]] = defaultdict(list)
    for row, clip in stretches:
        holders[clip.video_id].append((row, clip))
    held: dict[Clip, list[TimedLabel]] = defaultdict(list)
    for row, event in events:
        with row.named_in_errors():
            if event.is_whole_file or not event.labels:
                raise MlbError("an event needs a start, an end and a label.")
            own = holders.setdefault(event.video_id, [(row, _whole_video(row, event))])
            for clip in _holding(event, [clip for _, clip in own]):
                end_s = event.end_s if clip.is_whole_file else min(event.end_s, clip.end_s)
                times_s = max(event.start_s, clip.start_s), end_s
                held[clip] += [(label, *times_s) for label in event.labels]
                if MODEL_LABELLED in event.flags and MODEL_LABELLED not in clip.flags:
                    raise MlbError(f'it is {MODEL_LABELLED}, so flag all of "{clip.clip_id}" so.')
    for row, clip in (each for own in holders.values() for each in own):
        with row.named_in_errors():
            end_s = max([clip.end_s, *(end_s for _, _, end_s in held[clip])])
            into.add_stretch(replace(clip, end_s=end_s), held[clip])


def _whole_video(row: Row, event: Clip) -> Clip:
    return Clip(
        clip_id=row.file[0] if row.file else event.video_id,
        kind=Kind.CONTINUOUS,
        video_id=event.video_id,
        start_s=0.0,
        end_s=ASSUMED_LENGTH_S,
        subset=event.subset,
        game=row.get("game") or event.video_id,
        flags=(*event.flags, WHOLE_FILE, ASSUMED_LENGTH),
        layout=CSV_LAYOUT,
        annotation_file=event.annotation_file,
    )


def _holding(event: Clip, clips: list[Clip]) -> list[Clip]:
    found = [
        clip
        for clip in clips
        if clip.is_whole_file or (event.start_s < clip.end_s and event.end_s > clip.start_s)
    ]
    if not found:
        raise MlbError(
            "this event lies in none of its video's continuous clips. Its times count from the "
            "start of the video."
        )
    if event.subset and all(clip.subset != event.subset for clip in found):
        raise MlbError(
            f'this event is for {event.subset}, and "{found[0].clip_id}", which holds it, is not. '
            "To divide a video, add a row of the kind continuous for each stretch."
        )
    return found
