"""The sound that goes with a cut: copied, or encoded as AAC by the ffmpeg program."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer

from mlbcli.core.errors import MlbError
from mlbcli.video.media.container import Packet, fraction, open_video

_COPYABLE = ("aac", "mp3", "opus", "ac3", "eac3")
_LOWEST_MP3_RATE = 16_000  # In MP4.
# A cut's sound starts this early, as decoders need a moment to settle. The edit list hides it.
_LEAD_S = 0.1
# A seek can land a little to either side of its target.
_SEEK_MARGIN_S = 1
_AAC_RATE = 48_000
# This precedes the first packet of a NUT file, and FFmpeg opens none that lacks it.
_NUT_SYNCPOINT = bytes.fromhex("4e4be4adeeca4569")


class Sound:
    """A video's first sound track. Times are the file's own, and may not begin at zero."""

    def __init__(self, path: Path, file: InputContainer, picture_start_s: float) -> None:
        self.path, self.file, self.stream = path, file, file.streams.audio[0]
        self.picture_start_s = picture_start_s

    def packets_for(
        self, output: OutputContainer, start_s: float, end_s: float, prefer_copy: bool
    ) -> list[Packet]:
        """Add a stream to `output` if there is sound between these times, and give its packets."""
        packets = self._between(start_s - _LEAD_S, end_s)
        if not any(_end_s(packet) > start_s for packet in packets):
            return []
        if prefer_copy and self._can_copy(packets):
            return _moved(packets, self.stream, output, start_s)
        # A packet that touches the clip may yet hold no sample of it.
        if _NUT_SYNCPOINT not in (content := self._encoded(start_s, end_s)):
            return []
        with av.open(io.BytesIO(content), "r", "nut") as file:
            packets = [packet for packet in file.demux() if packet.size]
            return _moved(packets, file.streams.audio[0], output, _LEAD_S)

    def _seek_s(self, time_s: float) -> float | None:
        """None near the start, as AVI and FLV refuse a seek to before their first picture."""
        seek_s = time_s - _SEEK_MARGIN_S
        return seek_s if seek_s > self.picture_start_s + _SEEK_MARGIN_S else None

    def _between(self, start_s: float, end_s: float) -> list[Packet]:
        if (seek_s := self._seek_s(start_s)) is None:
            with open_video(self.path) as (file, _):
                return list(_overlapping(file, start_s, end_s))
        self.file.seek(round(seek_s * av.time_base))
        return list(_overlapping(self.file, start_s, end_s))

    def _can_copy(self, packets: list[Packet]) -> bool:
        decoder = self.stream.codec_context
        codec = decoder.codec.canonical_name if decoder else None
        if codec not in _COPYABLE or (codec == "mp3" and decoder.sample_rate < _LOWEST_MP3_RATE):
            return False
        if any(after <= before for before, after in pairwise(p.pts or 0 for p in packets)):
            return False
        # A broadcast may change its rate or channels, but an MP4 states them once.
        stated = decoder.sample_rate, decoder.channels
        decoder.flush_buffers()
        try:
            frames = (frame for packet in packets for frame in decoder.decode(packet))
            return all((f.sample_rate, f.layout.nb_channels) == stated for f in frames)
        except av.InvalidDataError:
            return False

    def _encoded(self, start_s: float, end_s: float) -> bytes:
        """As NUT, which can be piped and keeps exact times.

        NUT has no times below zero and AAC's first packet is early, so `start_s` becomes `_LEAD_S`.
        """
        import ffmpeg
        import imageio_ffmpeg

        seek_s = self._seek_s(start_s)
        seek = {} if seek_s is None else {"ss": f"{seek_s:.6f}", "seek_timestamp": 1}
        # An accurate seek would trim by a clock of its own, which is wrong for a late start.
        options = {"protocol_whitelist": "file", "noaccurate_seek": None, **seek}
        source = ffmpeg.input(str(self.path.absolute()), **options)
        command = (
            source["a:0"]
            .filter("atrim", start=f"{start_s:.6f}", end=f"{end_s:.6f}")
            .filter("asetpts", f"PTS-({start_s - _LEAD_S:.6f})/TB")
            # This fills a dropout with silence, so that what follows it stays in step.
            .filter("aresample", _AAC_RATE, **{"async": 1})
            .output("pipe:", format="nut", acodec="aac", aac_coder="fast")
            .global_args("-nostdin", "-copyts", "-loglevel", "error")
        )
        try:
            content, _ = command.run(imageio_ffmpeg.get_ffmpeg_exe(), quiet=True)
        except ffmpeg.Error as error:
            cause = error.stderr.decode(errors="replace").partition("\n")[0].rpartition("] ")[2]
            raise MlbError(
                f"The sound of {self.path.name} cannot be encoded ({cause or 'ffmpeg was killed'})."
                " To cut without it, remove it: ffmpeg -i FILE -an -c copy NEW.mkv"
            ) from error
        return bytes(content)


def _overlapping(file: InputContainer, start_s: float, end_s: float) -> Iterator[Packet]:
    for packet in file.demux(audio=0):
        if packet.size and packet.pts is not None:
            if packet.pts * fraction(packet.time_base) >= end_s:
                return
            if _end_s(packet) > start_s:
                yield packet


def _end_s(packet: Packet) -> float:
    return float(((packet.pts or 0) + (packet.duration or 0)) * fraction(packet.time_base))


def _moved(
    packets: list[Packet], source: AudioStream, output: OutputContainer, origin_s: float
) -> list[Packet]:
    """The packets in a new stream of `output`, where `origin_s` is time zero."""
    stream = output.add_stream_from_template(source, opaque=True)
    rate = source.codec_context.sample_rate
    for packet in packets:
        # AVI counts time in whole packets, which is too coarse for the origin.
        scale = fraction(packet.time_base) * rate
        packet.pts = packet.dts = round((packet.pts or 0) * scale - origin_s * rate)
        packet.duration = round((packet.duration or 0) * scale)
        packet.stream = stream
        packet.time_base = stream.time_base = Fraction(1, rate)
    return packets


@contextmanager
def read_sound(path: Path) -> Iterator[Sound | None]:
    with open_video(path) as (file, picture):
        start_s = float((picture.start_time or 0) * fraction(picture.time_base))
        yield Sound(path, file, start_s) if file.streams.audio else None
