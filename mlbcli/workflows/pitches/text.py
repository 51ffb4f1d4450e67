"""Pitches as a table, JSON and CSV."""

from typing import Any

from mlbcli.core.progress import clock
from mlbcli.core.records import MODEL_LABELLED
from mlbcli.core.timeline import Span
from mlbcli.output.table import Table
from mlbcli.video.pitching.delivery import MOST_OF_IT
from mlbcli.video.pitching.pitch import Pitch
from mlbcli.workflows.pitches.scan import Scanned

# A pitch's clip holds the set position before its release, and the call or the swing after it.
_BEFORE_S, _AFTER_S = 3, 2.5


def with_clips(scanned: Scanned) -> list[tuple[Pitch, Span]]:
    return list(zip(scanned.pitches, scanned.clip_spans(_BEFORE_S, _AFTER_S), strict=True))


def _rounded(value: float | None, places: int) -> float | None:
    return None if value is None else round(value, places)


def to_object(scanned: Scanned) -> dict[str, Any]:
    return {
        "video": str(scanned.video),
        "gaps": [{"start_s": start_s, "end_s": end_s} for start_s, end_s in scanned.gaps_s],
        "pitches": [_pitch_object(*pair) for pair in with_clips(scanned)],
    }


def _pitch_object(pitch: Pitch, span: Span) -> dict[str, Any]:
    return {
        "start_s": span[0],
        "end_s": span[1],
        "release_s": round(pitch.release_s, 3),
        "hand": pitch.hand,
        "wrist": pitch.wrist and [round(each, 1) for each in pitch.wrist],
        "ball": pitch.ball and [[round(t, 4), round(x, 1), round(y, 1)] for t, x, y in pitch.ball],
        "flight_s": _rounded(pitch.flight_s, 3),
        "speed_mph": _rounded(pitch.speed_mph, 1),
        "ending": pitch.ending,
        "delivery_seen": round(pitch.delivery_seen, 2),
        "note": pitch.note,
    }


def to_rows(videos: list[Scanned]) -> list[list[object]]:
    """A file of clips, as `mlb index` reads one."""
    rows: list[list[object]] = [
        ["video", "start", "end", "speed", "release_s", "hand", "flight_s", "flags"]
    ]
    for scanned in videos:
        for pitch in to_object(scanned)["pitches"]:
            keys = "start_s", "end_s", "speed_mph", "release_s", "hand", "flight_s"
            rows.append([str(scanned.video), *(pitch[key] for key in keys), MODEL_LABELLED])
    return rows


def to_table(scanned: Scanned) -> Table:
    count = len(scanned.pitches)
    title = f"{scanned.video.name}: {'1 pitch' if count == 1 else f'{count:,} pitches'}"
    table = Table(title, ["Pitch", "Release", "Hand", "Flight, s", "Ends at", "mph"], [])
    for number, pitch in enumerate(scanned.pitches, 1):
        flight = "" if pitch.flight_s is None else f"{pitch.flight_s:.3f}"
        speed = "" if pitch.speed_mph is None else f"{pitch.speed_mph:.1f}"
        release = clock(pitch.release_s, subtitle=True)
        table.rows.append([str(number), release, pitch.hand, flight, pitch.ending or "", speed])
    remarks: dict[str, list[str]] = {}
    for number, pitch in enumerate(scanned.pitches, 1):
        is_partial = pitch.delivery_seen < MOST_OF_IT
        partial = "Only part of the delivery was seen." if is_partial else None
        for remark in filter(None, (pitch.note, partial)):
            remarks.setdefault(remark, []).append(str(number))
    table.notes = [f"Pitch {', '.join(numbers)}: {text}" for text, numbers in remarks.items()]
    if not count:
        table.notes.append("Pitches are found from behind the pitcher, as from centre field.")
    return table
