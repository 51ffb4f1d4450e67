"""Telling lost frames from frames that were never recorded, without decoding.

A screen recorder writes nothing while nothing moves, so missing times alone are no sign of damage.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from av.video.stream import VideoStream

from mlbcli.core.timeline import SECOND, Timeline, Times
from mlbcli.video.media.container import REORDER_DEPTH, Packet, fraction, is_broadcast, open_video
from mlbcli.video.media.h264 import FrameCounter

# This bounds memory where keyframes are rare.
_MOST_HELD_PACKETS = 1024
# FFmpeg too takes a longer jump in a transport stream for a break, by its dts_delta_threshold.
_LONGEST_BROADCAST_STILL = 10 * SECOND


class LossFinder:
    """Is shown each of a stream's packets, in file order."""

    def __init__(self, path: Path, stream: VideoStream) -> None:
        self.path, self.time_base = path, fraction(stream.time_base)
        self.is_broadcast, decoder = is_broadcast(stream), stream.codec_context
        self.counter = FrameCounter(decoder.extradata or b"") if decoder.name == "h264" else None
        self.held: list[Packet] = []
        # Of packets that the container marks as broken, as at a skip of its continuity counter.
        self.marked_stamps: list[int] = []
        # HEVC's decoder does not notice a hole in a frame, so there the marks must be believed.
        self.trusts_marks = self.is_broadcast and decoder.name == "hevc"
        self.follows_mark = False
        # The first and last stamps of frames that were coded after a loss.
        self.orphans: list[tuple[int, int]] = []

    def add(self, packet: Packet) -> None:
        if packet.is_corrupt:
            self.marked_stamps.append(packet.pts or 0)
        if self.counter or self.trusts_marks:
            if packet.is_keyframe or len(self.held) == _MOST_HELD_PACKETS:
                self._check_held()
            self.held.append(packet)

    def _check_held(self) -> None:
        """Headers are read only where times are missing, so an even video pays nothing."""
        packets, self.held = self.held, []
        if self.trusts_marks:
            self._check_marks(packets)
        if self.counter and len(packets) > 2:
            stamps = [packet.pts or 0 for packet in packets]
            steps = np.diff(np.sort(stamps))
            if holes := np.count_nonzero(steps > 1.5 * steps.min()):
                skips = list(self.counter.skips(map(bytes, packets)))
                # With more skips than holes, the counter does not mean what it should.
                if 0 < len(skips) <= holes:
                    self.orphans.append((min(after := stamps[skips[0] :]), max(after)))

    def _check_marks(self, packets: list[Packet]) -> None:
        """FFmpeg marks the packet before a broken one, and the last but one before a join."""
        for place, packet in enumerate(packets):
            if self.follows_mark:
                after = [each.pts or 0 for each in packets[place:]]
                self.orphans.append((min(after), max(after)))
            self.follows_mark = packet.is_corrupt and place != len(packets) - 2

    def damaged(self, stamps: Times, keyframe_stamps: Times, timeline: Timeline) -> Iterator[range]:
        """As `Timeline.damaged` has them. A loss spoils the frames up to the next keyframe."""
        self._check_held()
        keyframes = np.append(stamps.searchsorted(keyframe_stamps), len(stamps))

        def to_keyframe(first: int, after: int) -> range:
            return range(first, keyframes[keyframes.searchsorted(after)])

        for first_stamp, last_stamp in self.orphans:
            first, after = stamps.searchsorted([first_stamp, last_stamp + 1])
            if first < after:  # An edit list may hide them all.
                yield to_keyframe(first, after)
        if not timeline.pauses:
            return
        marked, sound_s = stamps.searchsorted(self.marked_stamps), self._sound_times_s()
        for after in timeline.pauses:
            # Joined HLS segments are marked too, so a mark counts only beside a pause.
            near = marked[np.abs(marked - after) <= REORDER_DEPTH]
            length = timeline.times[after] - timeline.times[after - 1]
            if len(near) or (self.is_broadcast and length > _LONGEST_BROADCAST_STILL):
                yield to_keyframe(int(near.min(initial=after)), after)
            elif _stops_too(sound_s, *(stamps[after - 1 : after + 1] * float(self.time_base))):
                yield range(after, after)

    def _sound_times_s(self) -> list[float]:
        with open_video(self.path) as (file, _):
            packets = file.demux(file.streams.audio[0]) if file.streams.audio else ()
            return sorted(
                float(p.pts * fraction(p.time_base)) for p in packets if p.pts is not None
            )


def _stops_too(sound_s: list[float], start_s: float, end_s: float) -> bool:
    """Whether the sound breaks off and resumes about when the picture does."""
    after = int(np.searchsorted(sound_s, (start_s + end_s) / 2))
    if not 0 < after < len(sound_s):
        return False
    length_s = end_s - start_s
    return length_s / 2 < sound_s[after] - sound_s[after - 1] < 2 * length_s
