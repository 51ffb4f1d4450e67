"""A video that is held in parts: a folder with its header, and one file for each fetched fragment.

Fragments carry their own times, so FFmpeg reads them, one after another, as a file with gaps.
"""

import io
import os
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from mlbcli.media.fragments import Header, WholeOnly

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Parts:
    def __init__(self, folder: Path) -> None:
        self.folder, self.header_path = folder, folder / "header"

    @cached_property
    def header(self) -> Header:
        return Header.of_file(self.header_path)

    def path_of(self, fragment: int) -> Path:
        return self.folder / _name(fragment)

    def held(self) -> list[int]:
        """The fragments whose files are there, at their full size."""
        try:
            header = self.header
            sizes = {
                entry.name: entry.stat().st_size
                for entry in os.scandir(self.folder)
                if not entry.name.startswith(".")  # A draft may be renamed at any moment.
            }
        except (FileNotFoundError, WholeOnly):
            return []
        return [n for n in range(header.count) if sizes.get(_name(n)) == header.size_of(n)]

    def open(self) -> "JoinedParts":
        return JoinedParts(self)


def _name(fragment: int) -> str:
    return f"{fragment:05}.m4s"


class JoinedParts(io.RawIOBase):
    """The track's description, and then the held fragments."""

    def __init__(self, parts: Parts) -> None:
        held, header = parts.held(), parts.header
        self.name = str(parts.folder.parent)
        self.files = [parts.header_path, *map(parts.path_of, held)]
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
