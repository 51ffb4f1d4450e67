"""The boxes that an MP4 file is made of."""

import mmap
import struct
from collections.abc import Container, Iterator
from typing import NamedTuple


class Box(NamedTuple):
    kind: bytes
    start: int
    content: int
    stop: int


def boxes(
    data: bytes | mmap.mmap, into: Container[bytes] = (), start: int = 0, stop: int | None = None
) -> Iterator[Box]:
    """Each box, then those inside it if it is of a kind `into`. The last may run past the data."""
    stop = len(data) if stop is None else min(stop, len(data))
    while start + 8 <= stop:
        size, kind = struct.unpack_from(">I4s", data, start)
        content = start + 8
        if size == 1 and content + 8 <= stop:
            (size,) = struct.unpack_from(">Q", data, content)
            content += 8
        box = Box(kind, start, content, start + size if size else stop)
        if box.stop < content:
            return
        yield box
        if kind in into:
            yield from boxes(data, into, content, box.stop)
        start = box.stop
