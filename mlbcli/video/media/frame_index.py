"""Every frame's timestamp, read once from a video's packets. Headers cannot be trusted for it."""

import hashlib
import io
import math
import zipfile
import zlib
from array import array
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_SOURCE_SIDE
from mlbcli.core.timeline import SECOND, Timeline, Times, frame_times
from mlbcli.video.media.container import fraction, open_video
from mlbcli.video.media.parts import Parts

# From the middle of each packet, as its start is headers and its end may be padding. A keyframe is
# hashed whole, as a small one may be mostly the encoder's note of its settings.
_HASHED_BYTES = 256
# No codec holds a frame back for longer than this many packets.
_REORDER_DEPTH = 16


@dataclass(frozen=True)
class FrameIndex:
    """Stamps are in the stream's own time base, in display order."""

    stamps: Times
    keyframe_stamps: Times
    timeline: Timeline

    def to_bytes(self) -> bytes:
        arrays = [self.stamps, self.keyframe_stamps, self.timeline.times]
        if absent := self.timeline.absent:
            arrays.append(np.array([(part.start, part.stop) for part in absent]).ravel())
        np.savez_compressed(buffer := io.BytesIO(), *(np.diff(a, prepend=0) for a in arrays))
        return buffer.getvalue()

    @classmethod
    def load(cls, path: Path) -> "FrameIndex":
        try:
            with np.load(path) as differences:
                stamps, keyframe_stamps, times, *edges = map(np.cumsum, differences.values())
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise MlbError(
                "The video's frame index is missing or damaged. Run: mlb download"
            ) from error
        absent = tuple(range(*ends) for ends in np.reshape(edges, (-1, 2)))
        return cls(stamps, keyframe_stamps, Timeline(times, absent))


@dataclass(frozen=True)
class Scan:
    index: FrameIndex
    codec: str
    width: int
    height: int
    # Why the file is incomplete, if it is. The index then holds the frames that are whole.
    shortfall: str | None
    # Of the coded pictures, so that it outlasts a change of container or tags.
    fingerprint: str


def scan(path: Path) -> Scan:
    with open_video(path) as (file, stream):
        decoder = stream.codec_context
        if max(decoder.width, decoder.height) > MAX_SOURCE_SIDE:
            raise MlbError(f"{path.name} is over the limit of {MAX_SOURCE_SIDE} pixels a side.")
        # AVI numbers its frames in decoding order, which is not the order in which they are shown.
        is_reordered_blindly = file.format.name == "avi" and decoder.has_b_frames
        stamps, keyframes, first_stamps = array("q"), array("q"), []
        last_is_whole, digest = True, hashlib.blake2b(digest_size=12)
        # In a video that is held in parts, each stretch begins anew at its first keyframe.
        jumps = deque(Parts(path).open().jumps if path.is_dir() else ())
        begins_at: float = math.inf
        for packet in file.demux(stream):
            if not packet.size:
                continue
            while jumps and (packet.pos or 0) >= jumps[0]:
                jumps.popleft()
                begins_at = math.inf
            if packet.pts is None or is_reordered_blindly:
                raise MlbError(
                    f"{path.name} does not say when its frames are shown, so none can be found "
                    "exactly. Convert it: ffmpeg -i FILE -crf 16 NEW.mp4"
                )
            if packet.is_keyframe:
                keyframes.append(packet.pts)
                if begins_at == math.inf:
                    first_stamps.append(begins_at := packet.pts)
            if packet.pts >= begins_at and not packet.is_discard:
                stamps.append(packet.pts)
            last_is_whole = not packet.is_corrupt
            count = packet.size if packet.is_keyframe else min(packet.size, _HASHED_BYTES)
            middle = memoryview(packet)[(packet.size - count) // 2 :][:count]
            digest.update(packet.size.to_bytes(8) + middle)

        index = _index(path, stream, np.array(stamps), np.array(keyframes))
        if path.is_dir():
            index, shortfall = _with_absent_frames(index, first_stamps[1:]), None
        else:
            shortfall = _shortfall(file, stream, index.timeline, last_is_whole)
        if shortfall:  # The lost packets may belong between the last frames that arrived.
            whole = index.stamps[index.stamps < min(stamps[-_REORDER_DEPTH:])]
            index = _index(path, stream, whole, index.keyframe_stamps)
        picture = decoder.codec.canonical_name, decoder.width, decoder.height
        return Scan(index, *picture, shortfall, digest.hexdigest())


def _index(path: Path, stream: VideoStream, stamps: Times, keyframes: Times) -> FrameIndex:
    stamps = np.unique(stamps)
    if len(stamps) < 2 or not stream.time_base:
        raise MlbError(
            f"{path.name} holds fewer than two whole frames: it is a still picture, or cut short."
        )
    times = frame_times(stamps, fraction(stream.time_base), fraction(stream.guessed_rate))
    return FrameIndex(stamps, np.unique(keyframes), Timeline(times))


def _with_absent_frames(fetched: FrameIndex, resuming_stamps: list[int]) -> FrameIndex:
    times = fetched.timeline.times
    timeline = Timeline.of_parts(np.split(times, fetched.stamps.searchsorted(resuming_stamps)))
    stamps = np.rint(np.interp(timeline.times, times, fetched.stamps)).astype(np.int64)
    return FrameIndex(stamps, fetched.keyframe_stamps, timeline)


def _shortfall(
    file: InputContainer, stream: VideoStream, timeline: Timeline, last_is_whole: bool
) -> str | None:
    stated_s = _stated_duration_s(file, stream)
    if stated_s - timeline.duration_s > max(0.25, 3 * timeline.frame_duration / SECOND):
        return f"it ends before its stated {stated_s:.2f} s"
    return None if last_is_whole else "it ends inside a frame"


def _stated_duration_s(file: InputContainer, stream: VideoStream) -> float:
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


def quick_duration_s(path: Path) -> float:
    """What the header states, if it does. Only a scan is exact."""
    with open_video(path, may_decode=False) as (file, stream):
        stated_s = _stated_duration_s(file, stream)
    return stated_s if stated_s > 0 else scan(path).index.timeline.duration_s
