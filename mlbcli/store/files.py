"""Files that appear whole or not at all, and proof that they are still what was written."""

import hashlib
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG

from mlbcli.core.errors import StopStage
from mlbcli.core.options import fingerprint
from mlbcli.core.records import DONE, Output

_SAMPLES, _SAMPLE_BYTES = 64, 1 << 15
_SPARE_DISK_BYTES = 200_000_000


def file_name(text: str) -> str:
    """Any id as one path component. Different ids give different names."""
    return re.sub(r'^\.|[\x00-\x1f%/\\:*?"<>|]', lambda match: f"%{ord(match[0]):02X}", text)


def shortened(text: str, most_bytes: int) -> str:
    """For part of a file's name. Texts that differ only past the limit still differ."""
    if len(encoded := text.encode()) <= most_bytes:
        return text
    return f"{encoded[: most_bytes - 9].decode(errors='ignore')}-{fingerprint(text)[:8]}"


@contextmanager
def replacing(target: Path, draft: Path) -> Iterator[Path]:
    """Write to `draft`, which becomes `target` only if the block succeeds."""
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def rewriting(target: Path) -> AbstractContextManager[Path]:
    """`replacing`, for a file that has one writer: its next write clears a killed one's draft."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return replacing(target, draft_of(target))


def draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.draft")


def require_room(folder: Path, size: int) -> None:
    if (needed := size + _SPARE_DISK_BYTES) > shutil.disk_usage(folder).free:
        raise StopStage(f"The disk lacks {needed / 1e9:.1f} GB for this video. Free some space.")


def disk_used(path: Path) -> int:
    """By a file, or by all that is in a folder. Links count as themselves."""
    files = (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
    total = 0
    for file in files if path.is_dir() else [path]:
        with suppress(FileNotFoundError):  # A running stage's draft.
            total += os.lstat(file).st_size
    return total


def checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc


@dataclass(frozen=True)
class _Version:
    """Of a file, by whichever of its names or links."""

    stamp: str | None
    path: Path = field(compare=False)


def content_fingerprint(path: Path) -> str:
    """A digest of the length and 2 MB from all over a file: cheap enough for every command."""
    return _sampled_digest(_Version(file_stamp(path), path))


def file_stamp(path: Path) -> str | None:
    """It changes whenever the file is written or replaced. None if there is no such file."""
    with suppress(OSError):
        if S_ISREG((stat := path.stat()).st_mode):
            return f"{stat.st_ino}-{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"
    return None


@lru_cache(4096)
def _sampled_digest(version: _Version) -> str:
    size = (path := version.path).stat().st_size
    digest = hashlib.blake2b(str(size).encode(), digest_size=12)
    with path.open("rb") as file:
        for sample in range(_SAMPLES + 1):
            file.seek(max(size - _SAMPLE_BYTES, 0) * sample // _SAMPLES)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def is_present(root: Path, output: Output) -> bool:
    try:
        size = output.size_bytes
        return size > 0 and os.stat(f"{root}/{output.path}").st_size == size
    except FileNotFoundError:
        return False


def is_intact(root: Path, output: Output) -> bool:
    """Reads the file only if something has touched it since it was written."""
    if not is_present(root, output):
        return False
    untouched = os.stat(f"{root}/{output.path}").st_mtime_ns == output.modified_ns
    return untouched or checksum(root / output.path) == output.crc32


def read_checked(root: Path, output: Output) -> bytes | None:
    """The file's bytes, or None if it is missing or damaged."""
    path = root / output.path
    content = path.read_bytes() if is_present(root, output) else None
    if content is not None and zlib.crc32(content) != output.crc32:
        os.utime(path)  # So that `is_intact` looks again, and the stage that made it repairs it.
        return None
    return content


@dataclass(frozen=True)
class Writer:
    """Puts one stage's files into a workspace. It can be sent to a worker."""

    root: Path
    scratch: Path

    def writing(self, path: str) -> AbstractContextManager[Path]:
        target = self.root / path
        return replacing(target, self.scratch / f"{uuid.uuid4().hex}{target.suffix}")

    def finished[FileRow: Output](self, row: FileRow) -> FileRow:
        """The row of a file that has just been written."""
        stat, crc32 = (self.root / row.path).stat(), checksum(self.root / row.path)
        size, modified = stat.st_size, stat.st_mtime_ns
        return replace(
            row, status=DONE, error=None, size_bytes=size, modified_ns=modified, crc32=crc32
        )

    def write[FileRow: Output](self, row: FileRow, content: bytes) -> FileRow:
        with self.writing(row.path) as draft:
            draft.write_bytes(content)
        return self.finished(row)
