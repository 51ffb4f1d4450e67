"""One clip as an MP4 that is exact at both ends.

A stream copy must begin at a keyframe, and end with the frames that the last wanted ones refer to.
The MP4's edit list hides both extras. Each copy is checked, and re-encoded if it is not exact.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from mlbcli.core.errors import MlbError
from mlbcli.core.timeline import SECOND, Times
from mlbcli.video.media import edit_list
from mlbcli.video.media.container import Packet, open_video
from mlbcli.video.media.decode import VideoReader
from mlbcli.video.media.pictures import H264Writer, Scaler
from mlbcli.video.media.sound import Sound

COPIED, REENCODED = "copy", "re-encode"

_COPYABLE = ("h264", "hevc", "vp9", "av1")
# A whole number of ticks to a frame at every standard rate, 59.94 included.
_TIMESCALE = 120_000
_TICK = Fraction(1, _TIMESCALE)
_ENCODING = {"crf": "16", "preset": "veryfast"}


def cut_clip(
    video: VideoReader, sound: Sound | None, frames: range, target: Path, reencode: bool
) -> str:
    """Write these frames, and give the method used."""
    timeline = video.index.timeline
    timeline.check_has(frames)
    video_end = timeline.times[-1] + timeline.frame_duration
    edges = np.append(timeline.times[frames.start : frames.stop + 1], video_end)
    ticks = np.rint((edges[: len(frames) + 1] - edges[0]) * (_TIMESCALE / SECOND)).astype(np.int64)
    start_s = int(video.index.stamps[frames.start]) * video.time_base
    clip = _Clip(video, sound, frames, ticks[:-1], int(ticks[-1]), float(start_s), target)
    if not reencode and video.stream.codec_context.codec.canonical_name in _COPYABLE:
        clip.copy()
        if clip.is_exact():
            return COPIED
    clip.reencode()
    return REENCODED


@dataclass
class _Clip:
    video: VideoReader
    sound: Sound | None
    frames: range
    # When each frame is shown, and when the clip ends, in ticks from its start.
    ticks: Times
    duration: int
    start_s: float
    target: Path

    @contextmanager
    def _output(self) -> Iterator[OutputContainer]:
        options = {
            "movie_timescale": str(_TIMESCALE),
            "video_track_timescale": str(_TIMESCALE),
            "use_editlist": "1",
            "avoid_negative_ts": "disabled",
        }
        with av.open(str(self.target.absolute()), "w", "mp4", container_options=options) as file:
            yield file
        edit_list.set_duration(self.target, self.duration)

    def _sound_packets(self, file: OutputContainer) -> list[Packet]:
        duration_s = self.duration / _TIMESCALE
        return self.sound.packets_for(file, self.start_s, duration_s) if self.sound else []

    def copy(self) -> None:
        packets = self._video_packets()
        stamps = np.array([packet.pts for packet in packets])
        shown = self._retime(stamps)
        # Matroska stores no decoding times, so use the display times: in order, early enough.
        decoded = np.sort(shown)
        decoded -= (decoded - shown).max()
        durations = np.diff(decoded, append=decoded[-1] + self.duration - self.ticks[-1])
        with self._output() as file:
            stream = file.add_stream_from_template(self.video.stream, opaque=True)
            stream.time_base = _TICK
            sound = self._sound_packets(file)
            for packet, *times in zip(packets, shown, decoded, durations, strict=True):
                # A fresh packet, since the source's own edit list may have marked this one hidden.
                copied = av.Packet(bytes(packet))
                copied.pts, copied.dts, copied.duration = map(int, times)
                copied.stream = stream
                copied.time_base = _TICK
                copied.is_keyframe = packet.is_keyframe
                file.mux(copied)
            file.mux(sound)

    def _video_packets(self) -> list[Packet]:
        missing = set(self.video.index.stamps[self.frames.start : self.frames.stop].tolist())
        packets = []
        for packet in self.video.packets(self.frames.start):
            packets.append(packet)
            missing.discard(packet.pts)
            if not missing:
                return packets
        raise MlbError("The video ends before its frame index does. Run: mlb download --force")

    def _retime(self, stamps: Times) -> Times:
        """The clip's frames get their exact times; hidden ones keep their distance from those."""
        wanted = self.video.index.stamps[self.frames.start : self.frames.stop]
        ticks_per_stamp = float(self.video.time_base * _TIMESCALE)
        shown = np.rint((stamps - wanted[0]) * ticks_per_stamp).astype(np.int64)
        inside = (stamps >= wanted[0]) & (stamps <= wanted[-1])
        shown[inside] = self.ticks[wanted.searchsorted(stamps[inside])]
        retimed: Times = np.where(stamps > wanted[-1], np.maximum(shown, self.duration), shown)
        return retimed

    def is_exact(self) -> bool:
        with open_video(self.target) as (file, stream):
            shown = [p.pts or 0 for p in file.demux(stream) if p.size and not p.is_discard]
        return np.array_equal(sorted(shown), self.ticks)

    def reencode(self) -> None:
        scale = Scaler(self.video.stream, None)
        rate = Fraction(len(self.ticks) * _TIMESCALE, self.duration).limit_denominator(1001)
        with self._output() as file:
            writer = H264Writer(file, rate, _TICK, _ENCODING)
            sound = self._sound_packets(file)
            frames = self.video.frames(np.array(self.frames))
            for frame, tick in zip(frames, self.ticks, strict=True):
                writer.write(scale(frame), int(tick))
            writer.finish()
            file.mux(sound)
