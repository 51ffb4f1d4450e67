"""The header of a fragmented MP4, as YouTube serves it: where each fragment's bytes and times are.

The boxes are those of ISO/IEC 14496-12: `moov` describes the track, `sidx` lists the fragments, and
each fragment is a `moof` and an `mdat`.
"""

import hashlib
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from mlbcli.core.errors import MlbError
from mlbcli.video.media.boxes import Box, boxes

# The track's description takes about 1 kB, and the index must begin straight after it.
_FIRST_BYTES = 8192
# An index holds at most 65,535 entries of 12 bytes.
_LARGEST_HEADER = 1_000_000
# After its fragments, a file may list them again, in 19 bytes each.
_TRAILER_BYTES, _TRAILER_BYTES_PER_FRAGMENT = 1000, 32
_POINTS_TO_ANOTHER_INDEX = 1 << 31
_HAS_FILE_OFFSET = 1

# Gives the bytes from a start up to a stop, or to the end of the file if that comes first.
Read = Callable[[int, int], bytes]
Span = tuple[float, float]


class WholeOnly(MlbError):
    """This source cannot be fetched in parts. The message completes "fetched whole, as ..."."""


_NO_INDEX = "the file has no index of its fragments"


@dataclass(frozen=True)
class Header:
    # Everything before the first fragment.
    content: bytes
    # How much of that comes before the index. It makes a file of any fragments that follow it.
    description_size: int
    # Fragment n lies between edges n and n + 1.
    byte_edges: list[int]
    time_edges_s: list[float]

    @classmethod
    def read(cls, read: Read) -> "Header":
        start = read(0, _FIRST_BYTES)
        found = list(boxes(start, into=(b"moov",)))
        kinds = [box.kind for box in found]
        if b"sidx" not in kinds or b"mvex" not in (before := kinds[: kinds.index(b"sidx")]):
            raise WholeOnly(_NO_INDEX)
        index = found[len(before)]
        if b"mdat" in before or index.stop > _LARGEST_HEADER:
            raise WholeOnly(_NO_INDEX)
        if before.count(b"trak") > 1:
            raise WholeOnly("the file has sound among its pictures")
        if index.stop > len(start):
            start += read(len(start), index.stop)
        try:
            return cls._parse(start, index)
        except (struct.error, ZeroDivisionError) as error:
            raise WholeOnly("the file's index is damaged") from error

    @classmethod
    def _parse(cls, start: bytes, index: Box) -> "Header":
        data = start[index.content : index.stop]
        # Version 1 has 64-bit fields for the first time, which is skipped, and the first offset.
        fields = struct.Struct(">8xI8xQ2xH" if data[:1] == b"\1" else ">8xI4xI2xH")
        ticks_per_s, first_offset, count = fields.unpack_from(data)
        entries = [struct.unpack_from(">II", data, fields.size + 12 * n) for n in range(count)]
        if first_offset or not count or any(size & _POINTS_TO_ANOTHER_INDEX for size, _ in entries):
            raise WholeOnly(_NO_INDEX)
        sizes, durations = zip(*entries, strict=True)
        return cls(
            start[: index.stop],
            index.start,
            list(accumulate(sizes, initial=index.stop)),
            [ticks / ticks_per_s for ticks in accumulate(durations, initial=0)],
        )

    @classmethod
    def of_file(cls, path: Path) -> "Header":
        with path.open("rb") as file:

            def read(start: int, stop: int) -> bytes:
                file.seek(start)
                return file.read(stop - start)

            return cls.read(read)

    @property
    def count(self) -> int:
        return len(self.byte_edges) - 1

    @property
    def fingerprint(self) -> str:
        """It covers the exact size of every fragment, so another encoding has another."""
        return hashlib.blake2b(self.content, digest_size=12).hexdigest()

    def size_of(self, fragment: int) -> int:
        return self.byte_edges[fragment + 1] - self.byte_edges[fragment]

    def check_covers(self, file_size: int) -> None:
        """Some files have an index before every fragment, and the first then lists only one."""
        most = _TRAILER_BYTES + _TRAILER_BYTES_PER_FRAGMENT * self.count
        if not 0 <= file_size - self.byte_edges[-1] <= most:
            raise WholeOnly(_NO_INDEX)

    def fragments_of(self, spans: Iterable[Span], margin_s: float) -> set[int]:
        edges = self.time_edges_s
        return {
            fragment
            for start_s, end_s in spans
            for fragment in range(
                max(bisect_right(edges, start_s - margin_s) - 1, 0),
                min(bisect_left(edges, end_s + margin_s), self.count),
            )
        }


def header_fingerprint(path: Path) -> str | None:
    """Of a whole file, by which its parts can be recognised. None if it can have no parts."""
    try:
        header = Header.of_file(path)
        header.check_covers(path.stat().st_size)
    except WholeOnly:
        return None
    return header.fingerprint


def check_fragment(content: bytes) -> None:
    """A fragment can be read without its neighbours if it has its own time, and no file offset."""
    found = {box.kind: box for box in boxes(content, into=(b"moof", b"traf"))}
    if not {b"tfhd", b"mdat"} <= found.keys() or found[b"mdat"].stop > len(content):
        raise WholeOnly("the file's index does not match its fragments")
    if b"tfdt" not in found or content[found[b"tfhd"].content + 3] & _HAS_FILE_OFFSET:
        raise WholeOnly("the file's fragments cannot be read on their own")
