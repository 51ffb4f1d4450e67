"""Keypoints that another program found: OpenPose's JSON folders, `.npy` files or one `.npz`."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Layout
from mlbcli.video.pose.keypoints import MAX_CLIP_BYTES, Keypoints, check_counts
from mlbcli.video.pose.layouts import JOINT_COUNTS

# The columns of a joint in a flat list, by its length, where they are not x, y and confidence.
_FLAT_COLUMNS = {2 * joints: 2 for joints in JOINT_COUNTS}
_FRAME_FILE = re.compile(r"(.*?)(\d+)_keypoints\.json", re.IGNORECASE)


@dataclass(frozen=True)
class KeypointSource:
    """Where one clip's keypoints are: a folder, a file, or a member of an `.npz`."""

    path: Path
    member: str | None = None
    member_crc32: int = 0

    @property
    def name(self) -> str:
        return f"{self.path.name}/{self.member}" if self.member else self.path.name

    def __str__(self) -> str:
        return self.name

    def checksum(self) -> int:
        if self.member:
            return self.member_crc32
        crc = 0
        for file in sorted(_frame_files(self.path)) if self.path.is_dir() else [self.path]:
            with file.open("rb") as content:
                crc = zlib.crc32(file.name.encode() + content.read(MAX_CLIP_BYTES), crc)
        return crc

    def read(self, layout: Layout | None) -> Keypoints:
        array = _read_folder(self.path) if self.path.is_dir() else self._array()
        return Keypoints.of(self.name, array, layout)

    def _array(self) -> NDArray[Any]:
        with _explaining(self.name):
            if not self.member:
                self._check_size(self.path.stat().st_size)
                return np.asarray(np.lib.format.open_memmap(self.path, "r"))
            archive = _archive(self.path, self.path.stat().st_mtime_ns)
            self._check_size(archive.getinfo(self.member).file_size)
            with archive.open(self.member) as file:
                return np.lib.format.read_array(file, allow_pickle=False)

    def _check_size(self, size: int) -> None:
        if size > MAX_CLIP_BYTES:
            raise MlbError(f"{self.name} is over the limit of {MAX_CLIP_BYTES:,} bytes a clip.")


def find_keypoints(path: Path) -> list[tuple[str, KeypointSource]]:
    """Each with the name of the clip that it is for."""
    if path.is_dir() and not _frame_files(path):
        return [
            (each.name if each.is_dir() else each.stem, KeypointSource(each))
            for each in path.iterdir()
            if not each.name.startswith(".") and (each.is_dir() or each.suffix.lower() == ".npy")
        ]
    if not path.exists():
        raise MlbError(f"There is no file or folder {path}.")
    if path.is_dir() or path.suffix.lower() == ".npy":
        return [(path.name if path.is_dir() else path.stem, KeypointSource(path))]
    with _explaining(path.name), zipfile.ZipFile(path) as archive:
        return [
            (each.filename.removesuffix(".npy"), KeypointSource(path, each.filename, each.CRC))
            for each in archive.infolist()
        ]


@lru_cache(1)
def _archive(path: Path, modified_ns: int) -> zipfile.ZipFile:
    """Opening it lists every member, which must not be done once a clip."""
    return zipfile.ZipFile(path)


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        message = f"{name} is not a whole NumPy file of numbers ({error})."
        if "object" in str(error).lower():
            message += " Pad each frame with zeros to one number of people."
        raise MlbError(message) from error


def _frame_files(folder: Path) -> dict[Path, re.Match[str]]:
    files = (file for file in folder.iterdir() if not file.name.startswith("."))
    return {file: match for file in files if (match := _FRAME_FILE.fullmatch(file.name))}


def _read_folder(folder: Path) -> NDArray[np.float32]:
    """A frame whose file is missing has nobody in it."""
    files = _frame_files(folder)
    if not files:
        raise MlbError(f"{folder} holds no NAME_FRAME_keypoints.json file.")
    if len({match[1] for match in files.values()}) > 1:
        raise MlbError(f"{folder} holds the keypoints of several videos. Give each clip a folder.")
    if sum(file.stat().st_size for file in files) > MAX_CLIP_BYTES:
        raise MlbError(f"{folder} is over the limit of {MAX_CLIP_BYTES:,} bytes a clip.")
    frames = {int(match[2]): _read_frame(file) for file, match in files.items()}
    shapes = {person.shape for people in frames.values() for person in people} or {(18, 3)}
    if len(shapes) > 1:
        raise MlbError(f"{folder} mixes skeletons of shapes {min(shapes)} and {max(shapes)}.")
    first, most = min(frames), max(map(len, frames.values()))
    check_counts(folder.name, max(frames) - first + 1, most)
    keypoints = np.zeros((max(frames) - first + 1, most, *shapes.pop()), np.float32)
    for number, people in frames.items():
        for place, person in enumerate(people):
            keypoints[number - first, place] = person
    return keypoints


def _read_frame(file: Path) -> list[NDArray[np.float32]]:
    try:
        # OpenPose before 1.3 wrote the name without "_2d".
        flat = [
            person.get("pose_keypoints") or person["pose_keypoints_2d"]
            for person in json.loads(file.read_bytes())["people"]
        ]
        return [
            each.reshape(-1, _FLAT_COLUMNS.get(each.size, 3))
            for each in (np.array(values, np.float32) for values in flat if values)
        ]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise MlbError(
            f"{file} is not OpenPose's JSON, which has people[].pose_keypoints_2d as x, y, "
            f"confidence triples ({type(error).__name__}: {error})."
        ) from error
