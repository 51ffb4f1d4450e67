"""A clip's coded frames, copied without loss.

A copy must begin at a keyframe, and end with the frames that the last wanted ones refer to.
The MP4's edit list hides both extras.
"""

import av
import numpy as np
from av.video.stream import VideoStream

from mlbcli.core.errors import MlbError
from mlbcli.core.timeline import Times
from mlbcli.video.media.clip_file import TICK, TIMESCALE, ClipFile
from mlbcli.video.media.container import Packet, open_video
from mlbcli.video.media.pictures import Scaler

_COPYABLE = ("h264", "hevc", "vp9", "av1")


def copy(clip: ClipFile) -> bool:
    """Gives whether it wrote an exact copy."""
    if clip.video.stream.codec_context.codec.canonical_name not in _COPYABLE:
        return False
    _write(clip, _packets(clip))
    return _is_exact(clip)


def remux(clip: ClipFile) -> bool:
    """As `copy`, but only for a whole video that needs no hidden frame and suits every reader."""
    if len(clip.frames) < len(clip.video.index.stamps) or not _is_plain_h264(clip):
        return False
    packets = _packets(clip)
    stamps = np.array([packet.pts for packet in packets])
    keyframes = np.flatnonzero([packet.is_keyframe for packet in packets])
    # A frame that follows a keyframe but is shown before it is lost by readers that seek there.
    has_open_groups = (np.sort(stamps)[keyframes] != stamps[keyframes]).any()
    if len(packets) > len(clip.frames) or has_open_groups:
        return False
    _write(clip, packets)
    return _is_exact(clip)


def _is_plain_h264(clip: ClipFile) -> bool:
    """Readers differ in the codecs that they have, and in how they turn, stretch and tone-map."""
    stream = clip.video.stream
    if stream.codec_context.codec.canonical_name != "h264":
        return False
    (frame,) = clip.video.frames(np.array(clip.frames[:1]))
    stored = _form(frame)
    is_turned = frame.side_data.get("DISPLAYMATRIX") is not None
    return not is_turned and stored == _form(Scaler(stream, None)(frame))


def _form(frame: av.VideoFrame) -> tuple[object, ...]:
    return frame.width, frame.height, frame.format.name, frame.color_trc


def _packets(clip: ClipFile) -> list[Packet]:
    missing, packets = set(clip.stamps.tolist()), []
    for packet in clip.video.packets(clip.frames.start):
        packets.append(packet)
        missing.discard(packet.pts)
        if not missing:
            return packets
    raise MlbError("The video ends before its frame index does. Run: mlb download --force")


def _write(clip: ClipFile, packets: list[Packet]) -> None:
    shown = _retime(clip, np.array([packet.pts for packet in packets]))
    # Matroska stores no decoding times, so use the display times: in order, early enough.
    decoded = np.sort(shown)
    decoded -= (decoded - shown).max()
    durations = np.diff(decoded, append=decoded[-1] + clip.duration - clip.ticks[-1])
    with clip.writing() as file:
        stream = file.add_stream_from_template(clip.video.stream, opaque=True)
        stream.time_base = TICK
        with clip.adding_sound(file, prefer_copy=True):
            for packet, *times in zip(packets, shown, decoded, durations, strict=True):
                # A fresh packet, since the source's own edit list may have marked this one hidden.
                copied = av.Packet(bytes(packet))
                copied.pts, copied.dts, copied.duration = map(int, times)
                copied.stream = stream
                copied.time_base = TICK
                copied.is_keyframe = packet.is_keyframe
                file.mux(copied)


def _retime(clip: ClipFile, stamps: Times) -> Times:
    """The clip's frames get their exact times; hidden ones keep their distance from those."""
    wanted = clip.stamps
    ticks_per_stamp = float(clip.video.time_base * TIMESCALE)
    shown = np.rint((stamps - wanted[0]) * ticks_per_stamp).astype(np.int64)
    inside = (stamps >= wanted[0]) & (stamps <= wanted[-1])
    shown[inside] = clip.ticks[wanted.searchsorted(stamps[inside])]
    retimed: Times = np.where(stamps > wanted[-1], np.maximum(shown, clip.duration), shown)
    return retimed


def _is_exact(clip: ClipFile) -> bool:
    with open_video(clip.path) as (file, stream):
        packets = [packet for packet in file.demux(stream) if packet.size]
        shown = sorted(packet.pts or 0 for packet in packets if not packet.is_discard)
        return np.array_equal(shown, clip.ticks) and _has_one_size(stream, packets)


def _has_one_size(stream: VideoStream, packets: list[Packet]) -> bool:
    """A stream may change its size at a keyframe, but the header states only one."""
    decoder = stream.codec_context
    decoder.thread_count, size = 1, (decoder.width, decoder.height)
    for packet in (packet for packet in packets if packet.is_keyframe):
        packet = av.Packet(bytes(packet))  # The decoder drops a frame that is marked as hidden.
        try:
            frames = [*decoder.decode(packet), *decoder.decode(None)]
        except av.FFmpegError:
            return False
        decoder.flush_buffers()
        if not frames or any(f.is_corrupt or (f.width, f.height) != size for f in frames):
            return False
    return True
