"""Ending an MP4 at an exact time, by shortening its edit lists. FFmpeg does only starts."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

_CONTAINERS = (b"moov", b"trak", b"edts")
# Where a header's duration lies after its version and flags, in versions 0 and 1.
_DURATION_OFFSETS = {b"mvhd": (12, 20), b"tkhd": (16, 24)}


def _boxes(data: mmap.mmap, start: int, stop: int) -> Iterator[tuple[bytes, int]]:
    """The type and content offset of each box, descending into those that lead to edit lists."""
    while start < stop:
        size, kind = struct.unpack_from(">I4s", data, start)
        content = start + 8
        if size == 1:
            (size,), content = struct.unpack_from(">Q", data, content), content + 8
        if kind in _CONTAINERS:
            yield from _boxes(data, content, start + size)
        yield kind, content
        start += size or stop


def set_duration(path: Path, ticks: int) -> None:
    """End every track at `ticks` of the movie's timescale."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        for kind, content in _boxes(data, 0, len(data)):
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
