"""A video that is held in parts: a folder with its header, and one file for each fetched fragment.

Fragments carry their own times, so FFmpeg reads them, one after another, as a file with gaps.
"""

import io
import os
import re
import zlib
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from mlbcli.video.media.fragments import Header, WholeOnly

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Parts:
    def __init__(self, folder: Path) -> None:
        self.folder, self.header_path = folder, folder / "header"

    @cached_property
    def header(self) -> Header:
        return Header.of_file(self.header_path)

    def path_for(self, fragment: int, content: bytes) -> Path:
        """The name holds a checksum, so that damage is never joined into a whole file."""
        return self.folder / f"{fragment:05}.{zlib.crc32(content):08x}.m4s"

    def held(self) -> dict[int, Path]:
        """The fragments whose files are there at their full size, in order."""
        try:
            header = self.header
            files = {
                int(match[1]): entry
                for entry in os.scandir(self.folder)
                if (match := re.fullmatch(r"(\d{5})\.\w{8}\.m4s", entry.name))
            }
            return {
                number: Path(entry.path)
                for number, entry in sorted(files.items())
                if number < header.count and entry.stat().st_size == header.size_of(number)
            }
        except (FileNotFoundError, WholeOnly):
            return {}

    def remove_damaged(self) -> set[int]:
        held = self.held()
        damaged = {n for n, path in held.items() if path != self.path_for(n, path.read_bytes())}
        for number in damaged:
            held[number].unlink()
        return damaged

    def open(self) -> "JoinedParts":
        return JoinedParts(self)


class JoinedParts(io.RawIOBase):
    """The track's description, and then the held fragments."""

    def __init__(self, parts: Parts) -> None:
        held, header = parts.held(), parts.header
        self.name = str(parts.folder.parent)
        self.files = [parts.header_path, *held.values()]
        sizes = [header.description_size, *map(header.size_of, held)]
        self.edges, self.position = list(accumulate(sizes, initial=0)), 0
        # Where a fragment begins that does not follow on from the one before it.
        self.jumps = [
            self.edges[place + 2]
            for place, (before, after) in enumerate(pairwise(held))
            if after > before + 1
        ]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.edges[-1])[whence]
        return self.position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        place = bisect_right(self.edges, self.position) - 1
        if place == len(self.files):
            return 0
        with self.files[place].open("rb", buffering=0) as file:
            file.seek(self.position - self.edges[place])
            count = file.readinto(memoryview(buffer)[: self.edges[place + 1] - self.position])
        self.position += count
        return count
