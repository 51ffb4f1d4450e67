"""Opening a video file, with FFmpeg's errors turned into ours."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from mlbcli.core.errors import MlbError
from mlbcli.video.media.parts import Parts

type Packet = av.Packet[Any]

# No codec holds a frame back for longer than this many packets.
REORDER_DEPTH = 16
# A stream that has shown one picture while the others had this many is cover art.
_PROBED_PACKETS = 600


def fraction(ratio: Any) -> Fraction:
    """A rate or time base, or zero if it is unset."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


def is_broadcast(stream: VideoStream) -> bool:
    """An MPEG transport or program stream states no length, and may be cut or joined anywhere."""
    return stream.container.format.name in ("mpegts", "mpeg")


def _open(path: Path, may_decode: bool = True) -> InputContainer:
    # FFmpeg would read a relative name with a colon as a protocol, and a playlist as links.
    source: Any = Parts(path).open() if path.is_dir() else str(path.absolute())
    options = {"protocol_whitelist": "file"}
    if not may_decode:  # FFmpeg decodes a few frames on opening, which takes 25 times as long.
        options["codec_whitelist"] = "none"
    file: InputContainer = av.open(source, "r", container_options=options)
    return file


def _first_moving(path: Path, streams: list[VideoStream]) -> VideoStream:
    """Cover art is often a plain track of one picture, with no mark of what it is."""
    counts = Counter[int]()
    if len(streams) > 1:
        with _open(path) as file:
            for packet in file.demux([file.streams[each.index] for each in streams]):
                counts[packet.stream_index] += bool(packet.size)
                if counts[streams[0].index] > 1 or counts.total() > _PROBED_PACKETS:
                    break
    return next((each for each in streams if counts[each.index] > 1), streams[0])


@contextmanager
def open_video(path: Path, may_decode: bool = True) -> Iterator[tuple[InputContainer, VideoStream]]:
    """`path` is a file, or a folder of parts."""
    try:
        with _open(path, may_decode) as file:
            cover_art = Disposition.attached_pic
            streams = [each for each in file.streams.video if not each.disposition & cover_art]
            if not streams or (stream := _first_moving(path, streams)).codec_context is None:
                raise MlbError(f"{path.name} holds no video stream that FFmpeg can decode.")
            yield file, stream
    except av.FFmpegError as error:
        if isinstance(error, OSError) and error.filename not in (None, str(path.absolute())):
            raise  # It concerns a file that the caller is writing.
        raise MlbError(
            f"{path.name} cannot be read as a video ({error.strerror}). Get a whole copy of it."
        ) from error
