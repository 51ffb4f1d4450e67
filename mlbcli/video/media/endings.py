"""How a file ends: whole, with a still picture, stopped in mid-recording, or cut short."""

from pathlib import Path

from av.container import InputContainer
from av.video.stream import VideoStream

from mlbcli.core.timeline import LONGEST_STEP, SECOND, Timeline, microseconds
from mlbcli.video.media.container import fraction

_TRANSPORT_PACKET_BYTES = (188, 192, 204)


def ends_inside_a_packet(path: Path, file: InputContainer) -> bool:
    size = path.stat().st_size
    return file.format.name == "mpegts" and all(size % each for each in _TRANSPORT_PACKET_BYTES)


def last_still(timeline: Timeline, last_frame_s: float, stated_s: float) -> int:
    """As `Timeline.last_still`, given the duration of the last packet."""
    shown = min(microseconds(last_frame_s), microseconds(stated_s) - int(timeline.times[-1]))
    return shown if shown > LONGEST_STEP else 0


def is_short(timeline: Timeline, last_frame_s: float, stated_s: float) -> bool:
    usual_s = timeline.frame_duration / SECOND
    end_s = int(timeline.times[-1]) / SECOND + max(last_frame_s, usual_s)
    return stated_s - end_s > max(0.25, 3 * usual_s)


def stated_duration_s(file: InputContainer, stream: VideoStream) -> float:
    """The picture's own duration, as sound may run on past it; 0 if the file gives none."""
    time_base = fraction(stream.time_base)
    if stream.duration:
        return float(stream.duration * time_base)
    # Matroska counts a duration from time zero, and not from the first frame.
    start_s = float((stream.start_time or 0) * time_base)
    if tag := stream.metadata.get("DURATION"):
        hours, minutes, seconds = map(float, tag.split(":"))
        return hours * 3600 + minutes * 60 + seconds - start_s
    return (file.duration or 0) / SECOND - start_s if len(file.streams) == 1 else 0
