"""The MP4 of one clip: when its frames are shown, and its sound. The caller adds the pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from mlbcli.core.timeline import SECOND, Times
from mlbcli.video.media import edit_list
from mlbcli.video.media.decode import VideoReader
from mlbcli.video.media.sound import Sound

# A whole number of ticks to a frame at every standard rate, 59.94 included.
TIMESCALE = 120_000
TICK = Fraction(1, TIMESCALE)


@dataclass(frozen=True)
class ClipFile:
    video: VideoReader
    sound: Sound | None
    frames: range
    path: Path
    # When each frame is shown, and when the clip ends, in ticks from its start.
    ticks: Times
    duration: int
    # Where it begins, on the clock of the source's sound.
    start_s: float

    @classmethod
    def of(cls, video: VideoReader, sound: Sound | None, frames: range, path: Path) -> "ClipFile":
        timeline = video.index.timeline
        timeline.check_has(frames)
        video_end = timeline.times[-1] + timeline.frame_duration
        edges = np.append(timeline.times[frames.start : frames.stop + 1], video_end)
        times = edges[: len(frames) + 1] - edges[0]
        ticks = np.rint(times * (TIMESCALE / SECOND)).astype(np.int64)
        start_s = _start_s(video, frames.start)
        return cls(video, sound, frames, path.absolute(), ticks[:-1], int(ticks[-1]), start_s)

    @property
    def stamps(self) -> Times:
        """Of its frames in the source."""
        return self.video.index.stamps[self.frames.start : self.frames.stop]

    @contextmanager
    def writing(self) -> Iterator[OutputContainer]:
        options = {
            "movie_timescale": str(TIMESCALE),
            "video_track_timescale": str(TIMESCALE),
            "use_editlist": "1",
            "avoid_negative_ts": "disabled",
        }
        with av.open(str(self.path), "w", "mp4", container_options=options) as file:
            yield file
        edit_list.set_duration(self.path, self.duration)

    @contextmanager
    def adding_sound(self, file: OutputContainer, prefer_copy: bool) -> Iterator[None]:
        """Enter it after adding the picture's stream, and before writing the first packet."""
        start_s, end_s = self.start_s, self.start_s + self.duration / TIMESCALE
        packets = self.sound.packets_for(file, start_s, end_s, prefer_copy) if self.sound else []
        yield
        file.mux(packets)


def _start_s(video: VideoReader, frame: int) -> float:
    stamp = int(video.index.stamps[frame])
    # AVI stores only decoding times, and the display times that FFmpeg guesses can be late.
    if video.file.format.name == "avi":
        packets = video.packets(frame)
        stamp = next((packet.dts or 0 for packet in packets if packet.pts == stamp), stamp)
    return float(stamp * video.time_base)
