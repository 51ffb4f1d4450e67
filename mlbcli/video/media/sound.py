"""The sound that goes with a cut: copied where MP4 can hold it, and otherwise encoded as AAC."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer

from mlbcli.video.media.container import Packet, fraction, open_video

_COPYABLE = ("aac", "mp3", "opus", "ac3", "eac3")
# A cut's sound starts this early, as decoders need a moment to settle. The edit list hides it.
_LEAD_S = 0.1
_SEEK_MARGIN_S = 1
_AAC_RATE = 48_000


class Sound:
    def __init__(self, file: InputContainer) -> None:
        self.file, self.stream = file, file.streams.audio[0]
        rate = self.stream.codec_context.sample_rate
        self.time_base = fraction(self.stream.time_base) or Fraction(1, rate)

    def packets_for(
        self, output: OutputContainer, start_s: float, duration_s: float
    ) -> list[Packet]:
        """Add a stream to `output`, and give its packets. `start_s` is in the file's own time."""
        packets = list(self._between(start_s - _LEAD_S, start_s + duration_s))
        if not packets:
            return []
        origin = round(start_s / self.time_base)
        for packet in packets:
            packet.pts = packet.dts = (packet.pts or 0) - origin
        if self.stream.codec_context.codec.canonical_name in _COPYABLE:
            copy = output.add_stream_from_template(self.stream, opaque=True)
            for packet in packets:
                packet.stream = copy
            return packets
        encoder = output.add_stream("aac", _AAC_RATE)
        frames = [frame for packet in packets for frame in self.stream.decode(packet)]
        return [packet for frame in (*frames, None) for packet in encoder.encode(frame)]

    def _between(self, start_s: float, end_s: float) -> Iterator[Packet]:
        self.file.seek(round((start_s - _SEEK_MARGIN_S) * av.time_base))
        for packet in self.file.demux(self.stream):
            if packet.pts is not None and packet.pts * self.time_base >= end_s:
                return
            if packet.pts is not None and packet.pts * self.time_base >= start_s:
                yield packet


@contextmanager
def read_sound(path: Path) -> Iterator[Sound | None]:
    with open_video(path) as (file, _):
        yield Sound(file) if file.streams.audio else None
