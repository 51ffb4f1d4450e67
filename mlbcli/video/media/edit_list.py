"""Ending an MP4 at an exact time, by shortening its edit lists. FFmpeg does only starts."""

import mmap
import struct
from pathlib import Path

from mlbcli.video.media.boxes import boxes

_CONTAINERS = (b"moov", b"trak", b"edts")
# Where a header's duration lies after its version and flags, in versions 0 and 1.
_DURATION_OFFSETS = {b"mvhd": (12, 20), b"tkhd": (16, 24)}


def set_duration(path: Path, ticks: int) -> None:
    """End every track at `ticks` of the movie's timescale."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        for kind, _, content, _ in boxes(data, _CONTAINERS):
            if kind != b"elst" and kind not in _DURATION_OFFSETS:
                continue
            version = data[content]
            duration = struct.Struct(">Q" if version else ">I")
            if kind in _DURATION_OFFSETS:
                duration.pack_into(data, content + 4 + _DURATION_OFFSETS[kind][version], ticks)
                continue
            (count,) = struct.unpack_from(">I", data, content + 4)
            *earlier, last = (content + 8 + n * (2 * duration.size + 4) for n in range(count))
            delay = sum(duration.unpack_from(data, entry)[0] for entry in earlier)
            duration.pack_into(data, last, max(ticks - delay, 0))
