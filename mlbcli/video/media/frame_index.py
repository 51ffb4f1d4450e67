"""Every frame's timestamp, read once from a video's packets. Headers cannot be trusted for it."""

import hashlib
import io
import math
import shlex
import zipfile
import zlib
from array import array
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import ArrayLike

from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_SOURCE_SIDE
from mlbcli.core.timeline import Timeline, Times, frame_times
from mlbcli.video.media import endings
from mlbcli.video.media.container import REORDER_DEPTH, fraction, is_broadcast, open_video
from mlbcli.video.media.losses import LossFinder
from mlbcli.video.media.parts import Parts

# From the middle of each packet, as its start is headers and its end may be padding. A keyframe is
# hashed whole, as a small one may be mostly the encoder's note of its settings.
_HASHED_BYTES = 256
# A smaller step back is a flaw in one recording's stamps. FFmpeg draws the same line.
_RESTART_S = 0.1


class Restarts(MlbError):
    """Two recordings in one file have the same timestamps."""


@dataclass(frozen=True)
class FrameIndex:
    """Stamps are in the stream's own time base, in display order."""

    stamps: Times
    keyframe_stamps: Times
    timeline: Timeline

    def to_bytes(self) -> bytes:
        timeline = self.timeline
        arrays = [self.stamps, self.keyframe_stamps, timeline.times]
        if timeline.absent:
            arrays.append(_edges(timeline.absent))
        np.savez_compressed(
            buffer := io.BytesIO(),
            *(np.diff(a, prepend=0) for a in arrays),
            damaged=_edges(timeline.damaged),
            ends=[timeline.last_still, timeline.stated_end],
        )
        return buffer.getvalue()

    @classmethod
    def load(cls, path: Path) -> "FrameIndex":
        try:
            with np.load(path) as file:
                arrays = dict(file)
            damaged, ends = arrays.pop("damaged", None), arrays.pop("ends", np.zeros(2, int))
            stamps, keyframe_stamps, times, *absent = map(np.cumsum, arrays.values())
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise MlbError(
                "The video's frame index is missing or damaged. Run: mlb download"
            ) from error
        timeline = Timeline(times, _ranges(absent), (), *ends.tolist())
        if damaged is None:  # An older index does not say which pauses are harmless.
            damaged = np.repeat(timeline.pauses, 2)
        return cls(stamps, keyframe_stamps, timeline.with_damage(_ranges(damaged)))

    def first(self, count: int) -> "FrameIndex":
        """The index of a video that ends after this many frames."""
        damaged = tuple(
            range(part.start, min(part.stop, count))
            for part in self.timeline.damaged
            if part.start < count
        )
        timeline = replace(self.timeline, times=self.timeline.times[:count], damaged=damaged)
        return FrameIndex(self.stamps[:count], self.keyframe_stamps, timeline)


def _edges(parts: tuple[range, ...]) -> Times:
    return np.array([(part.start, part.stop) for part in parts], np.int64).ravel()


def _ranges(edges: ArrayLike) -> tuple[range, ...]:
    return tuple(range(*ends) for ends in np.reshape(edges, (-1, 2)))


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
    is_broadcast: bool
    # Whether it is a broadcast that ends inside a frame. The index leaves that end out.
    is_stopped: bool
    # As `pictures.corrections` gives them; `verify` fills them in.
    corrections: tuple[str, ...] = ()


def scan(path: Path) -> Scan:
    with open_video(path) as (file, stream):
        decoder = stream.codec_context
        if max(decoder.width, decoder.height) > MAX_SOURCE_SIDE:
            raise MlbError(f"{path.name} is over the limit of {MAX_SOURCE_SIDE} pixels a side.")
        read = _Packets(path, file, stream)
        index = _index(path, stream, np.array(read.stamps), np.array(read.keyframes))
        shortfall, is_stopped, last_still = None, False, 0
        if path.is_dir():
            index = _with_absent_frames(index, read.first_stamps[1:])
        elif is_broadcast(stream):
            is_stopped = not read.last_is_whole or endings.ends_inside_a_packet(path, file)
        else:
            stated_s = endings.stated_duration_s(file, stream)
            if endings.is_short(index.timeline, read.last_frame_s, stated_s):
                shortfall = f"it ends before its stated {stated_s:.2f} s"
            elif not read.last_is_whole:
                shortfall = "it ends inside a frame"
            else:
                last_still = endings.last_still(index.timeline, read.last_frame_s, stated_s)
        if shortfall or is_stopped:
            # The lost packets may belong between the last frames that arrived.
            doubtful = min(read.stamps[-REORDER_DEPTH:]) if shortfall else read.stamps[-1]
            whole = index.stamps[index.stamps < doubtful]
            index = _index(path, stream, whole, index.keyframe_stamps)
        damage = read.losses.damaged(index.stamps, index.keyframe_stamps, index.timeline)
        timeline = replace(
            index.timeline.with_damage(damage),
            last_still=last_still,
            stated_end=0 if shortfall else file.duration or 0,
        )
        return Scan(
            replace(index, timeline=timeline),
            decoder.codec.canonical_name,
            decoder.width,
            decoder.height,
            shortfall,
            read.digest.hexdigest(),
            is_broadcast(stream),
            is_stopped,
        )


class _Packets:
    """What one pass over a stream's packets shows. Stamps are in file order."""

    def __init__(self, path: Path, file: InputContainer, stream: VideoStream) -> None:
        self.stamps, self.keyframes, self.first_stamps = array("q"), array("q"), list[int]()
        self.digest, self.losses = hashlib.blake2b(digest_size=12), LossFinder(path, stream)
        self.last_is_whole, last_duration = True, 0
        # AVI numbers its frames in decoding order, which is not the order in which they are shown.
        is_reordered_blindly = file.format.name == "avi" and stream.codec_context.has_b_frames
        # In a video that is held in parts, each stretch begins anew at its first keyframe.
        jumps = deque(Parts(path).open().jumps if path.is_dir() else ())
        begins_at: float = math.inf
        slack = math.ceil(_RESTART_S / (fraction(stream.time_base) or 1))
        for packet in file.demux(stream):
            if not packet.size:
                continue
            while jumps and (packet.pos or 0) >= jumps[0]:
                jumps.popleft()
                begins_at = math.inf
            if packet.pts is None and (packet.is_corrupt or not self.last_is_whole):
                continue  # Its header was lost.
            if packet.pts is None or is_reordered_blindly:
                raise MlbError(
                    f"{path.name} does not say when its frames are shown, so none can be found "
                    f"exactly. Convert it: {_conversion(path)}"
                )
            if packet.is_keyframe:
                self.keyframes.append(packet.pts)
                if begins_at == math.inf:
                    self.first_stamps.append(begins_at := packet.pts)
            if not packet.is_discard:
                if self._is_past(packet.pts + slack, packet.is_keyframe):
                    raise _restarts(path, stream)
                if packet.pts >= begins_at:
                    self.stamps.append(packet.pts)
            if self.keyframes:
                self.losses.add(packet)
            self.last_is_whole, last_duration = not packet.is_corrupt, packet.duration or 0
            count = packet.size if packet.is_keyframe else min(packet.size, _HASHED_BYTES)
            sample = memoryview(packet)[(packet.size - count) // 2 :][:count]
            self.digest.update(packet.size.to_bytes(8) + sample)
        self.last_frame_s = float(last_duration * fraction(stream.time_base))

    def _is_past(self, stamp: int, is_keyframe: bool) -> bool:
        """A keyframe is shown after all that precedes it, and no frame is reordered far."""
        if is_keyframe:
            return stamp < max(self.stamps[-REORDER_DEPTH:], default=stamp)
        return len(self.stamps) >= 2 * REORDER_DEPTH and stamp < self.stamps[-2 * REORDER_DEPTH]


def _conversion(path: Path, *options: str) -> str:
    """A shell command that writes a new file beside this one."""
    source = path.resolve()
    target = source.with_name(f"{source.stem}-mended.mp4")
    return shlex.join(["ffmpeg", "-i", str(source), *options, "-crf", "16", str(target)])


def _restarts(path: Path, stream: VideoStream) -> Restarts:
    # FFmpeg mends a broadcast's timestamps itself. In other formats it drops the later frames.
    renumbering = ["-vf", "setpts=N/FRAME_RATE/TB", "-af", "asetpts=N/SR/TB"]
    options = ["-fps_mode", "vfr"] if is_broadcast(stream) else renumbering
    return Restarts(
        f"The timestamps of {path.name} start again, as when recordings are joined, "
        f"so a time does not name one frame. Mend it: {_conversion(path, *options)}"
    )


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


def quick_duration_s(path: Path) -> float:
    """What the header states, if it does. Only a scan is exact."""
    with open_video(path, may_decode=False) as (file, stream):
        stated_s = endings.stated_duration_s(file, stream)
    return stated_s if stated_s > 0 else scan(path).index.timeline.duration_s
