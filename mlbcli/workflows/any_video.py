"""Opening a video that is in no workspace."""

import math
from pathlib import Path

from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_TIME_S
from mlbcli.core.timeline import Span
from mlbcli.video.media.frame_index import FrameIndex, Scan
from mlbcli.video.media.verify import verify


def last_s(index: FrameIndex) -> float:
    return math.floor(index.timeline.duration_s * 1000) / 1000


def describe_damage(video: Path, start_s: float, end_s: float) -> str:
    return f"{video.name} is damaged from {start_s:.2f} to {end_s:.2f} s, so that gap was not read."


def open_part(video: Path, start_s: float, end_s: float | None) -> tuple[Scan, Span]:
    """With no `end_s`, the part goes on to the video's end."""
    if not video.is_file():
        raise MlbError(f"There is no file {video}.")
    if str(video).encode(errors="replace").decode() != str(video):
        raise MlbError(
            f"The name {str(video)!a} is not UTF-8, so it cannot be recorded. Rename it."
        )
    scanned = verify(video, may_be_damaged=True)
    timeline = scanned.index.timeline
    if scanned.shortfall and end_s is None:
        raise MlbError(
            f"{video.name} is incomplete: {scanned.shortfall}. Get a whole copy of it, or give "
            f"--end {math.floor(timeline.duration_s)} for the part that is there."
        )
    if end_s is None or (end_s > timeline.duration_s and timeline.reaches(end_s)):
        end_s = last_s(scanned.index)
    if not start_s < end_s <= min(timeline.duration_s, MAX_TIME_S):
        raise MlbError(
            f"{start_s:g} to {end_s:g} s is not a part of {video.name}, which lasts "
            f"{timeline.duration_s:.2f} s."
        )
    return scanned, (start_s, end_s)
