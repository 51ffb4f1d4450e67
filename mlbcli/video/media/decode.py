"""Exactly the wanted frames of a video, found by timestamp."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, takewhile
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from mlbcli.core.errors import MlbError
from mlbcli.core.timeline import SECOND, Times
from mlbcli.video.media.container import Packet, fraction, open_video
from mlbcli.video.media.frame_index import FrameIndex
from mlbcli.video.media.mpeg2 import drained_at_size_changes

# The reader seeks only if that skips more than this many frames, and otherwise decodes on.
_WORTH_A_SEEK = 16


class VideoReader:
    def __init__(self, file: InputContainer, stream: VideoStream, index: FrameIndex) -> None:
        self.file, self.stream, self.index = file, stream, index
        self.time_base = fraction(stream.time_base)
        # Decoders patch damaged frames up in silence. H.264's at least marks them as corrupt, and
        # with this option it would also reject a sound start in an open group.
        if stream.codec_context.name != "h264":
            stream.codec_context.options = {"err_detect": "explode"}
        stream.codec_context.thread_count = 1

    def packets(self, frame: int) -> Iterator[Packet]:
        """Packets in file order, from the keyframe that this frame needs."""
        keyframes = self.index.keyframe_stamps
        position = int(keyframes.searchsorted(self.index.stamps[frame], "right")) - 1
        wanted = int(keyframes[position])
        # A seek can land after its target, so aim at earlier keyframes, then before the first.
        targets = [int(keyframes[position - back]) for back in (0, 1, 2, 8) if back <= position]
        before_start = int(keyframes[0]) - round(10 / self.time_base)
        for target in (*targets, before_start):
            self.file.seek(target, stream=self.stream)
            packets = self.file.demux(self.stream)
            first = next((p for p in packets if p.is_keyframe and (p.pts or 0) >= wanted), None)
            if first is not None and first.pts == wanted:
                # In an open group, frames shown before the keyframe depend on the group before.
                rest = (p for p in packets if p.pts is None or p.pts >= wanted)
                return self._until_absent(chain([first], rest), frame)
        raise self._damaged(frame)

    def _until_absent(self, packets: Iterator[Packet], frame: int) -> Iterator[Packet]:
        """The next fetched stretch could make a decoder drop the last frames of this one."""
        absent = next((part for part in self.index.timeline.absent if part.start > frame), None)
        if absent is None:
            return packets
        last = self.index.stamps[absent.start - 1]
        return takewhile(lambda packet: packet.pts is None or packet.pts <= last, packets)

    def frames(self, numbers: Times) -> Iterator[av.VideoFrame]:
        """The frames with these numbers, which rise and may repeat."""
        self.index.timeline.check_has(numbers)
        # Seek again wherever a keyframe lies well inside a stretch that is not wanted.
        stamps, keyframes = self.index.stamps, self.index.keyframe_stamps
        needed = keyframes[keyframes.searchsorted(stamps[numbers], "right") - 1]
        can_seek = stamps.searchsorted(needed)[1:] > numbers[:-1] + _WORTH_A_SEEK
        # A decoder cannot be led through damage.
        damage_ends = [part.stop for part in self.index.timeline.damaged]
        can_seek |= np.diff(np.searchsorted(damage_ends, numbers, "right")) > 0
        for run in np.split(numbers, np.flatnonzero(can_seek) + 1):
            yield from self._decode_run(run)

    def _decode_run(self, numbers: Times) -> Iterator[av.VideoFrame]:
        stamps = self.index.stamps[numbers].tolist()
        wanted, position = set(stamps), 0
        decoder = self.stream.codec_context
        # Only in H.264 is a frame that says it is no reference certain not to be one.
        can_skip = decoder.name == "h264"
        packets = _until_all(self.packets(int(numbers[0])), wanted)
        is_mpeg2 = decoder.name == "mpeg2video"
        # None makes the decoder give the frames that it still holds.
        for packet in chain(drained_at_size_changes(packets) if is_mpeg2 else packets, [None]):
            is_unwanted = packet is not None and packet.pts not in wanted
            decoder.skip_frame = "NONREF" if can_skip and is_unwanted else "DEFAULT"
            try:
                decoded = decoder.decode(packet)
            except av.FFmpegError as error:
                raise self._damaged(int(numbers[position])) from error
            if packet is None:
                decoder.flush_buffers()
            for frame in decoded:
                stamp = frame.pts or 0  # Read now, as an encoder may restamp the frame.
                if frame.is_corrupt or stamp > stamps[position]:
                    raise self._damaged(int(numbers[position]))
                while stamp == stamps[position]:
                    yield frame
                    position += 1
                    if position == len(stamps):
                        return
        raise self._damaged(int(numbers[position]))

    def _damaged(self, frame: int) -> MlbError:
        name, timeline = Path(self.file.name).name, self.index.timeline
        problem = f"{name} cannot be decoded near {timeline.times[frame] / SECOND:.2f} s."
        if timeline.absent:
            return MlbError(f"{problem} Run mlb download again, with --force.")
        return MlbError(f"{problem} Get a whole copy of it.")


def _until_all(packets: Iterator[Packet], stamps: set[int]) -> Iterator[Packet]:
    """No frame needs a later packet than its own, and damage there must not fail it."""
    missing = set(stamps)
    for packet in packets:
        if not missing and packet.pts not in stamps:
            return
        missing.discard(packet.pts)
        yield packet


@contextmanager
def read_video(path: Path, index: FrameIndex) -> Iterator[VideoReader]:
    with open_video(path) as (file, stream):
        yield VideoReader(file, stream, index)
