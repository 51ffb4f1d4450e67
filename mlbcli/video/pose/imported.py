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
from mlbcli.video.pose.skeleton import FrameSize, Skeletons, from_pixels, is_seen, mass_centres
from mlbcli.video.pose.tracking import sizes

JOINT_COUNTS = (17, 18, 25)
MAX_CLIP_BYTES = 100_000_000
MAX_FRAMES, MAX_PEOPLE = 100_000, 200
# Axes look swapped if a frame has over this many people, each within these body sizes of the next.
_FEWEST_FOR_A_CROWD, _SAME_PERSON_SIZES = 5, 0.15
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

    def checksum(self) -> int:
        if self.member:
            return self.member_crc32
        crc = 0
        for file in sorted(_frame_files(self.path)) if self.path.is_dir() else [self.path]:
            with file.open("rb") as content:
                crc = zlib.crc32(file.name.encode() + content.read(MAX_CLIP_BYTES), crc)
        return crc

    def read(self, frame: FrameSize, as_shares: bool) -> Skeletons:
        """Frames x people x 18 x 3, from pixels of the frame or shares of its sides."""
        keypoints = self._checked(_read_folder(self.path) if self.path.is_dir() else self._array())
        if as_shares:
            keypoints[..., :2] *= frame
        skeletons = from_pixels(keypoints, frame)
        if _has_people_first(skeletons):
            raise MlbError(
                f"The people in each frame of {self.name} stand on one spot, so it seems to be "
                "people x frames. Save it with the frames first: array.swapaxes(0, 1)."
            )
        # In a frame larger than stated, the pitcher would be too tall and the batter on the mound.
        beyond = (np.abs(skeletons[..., :2]) > np.multiply(frame, 0.55 / max(frame))).any(axis=-1)
        if (beyond & (skeletons[..., 2] > 0.5)).any(axis=(1, 2)).mean() > 0.25:
            raise MlbError(
                f"Many keypoints lie outside a {frame[0]:g}x{frame[1]:g} frame. Give the size that "
                "they were found at, such as --frame-size 1920x1080."
            )
        return skeletons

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

    def _checked(self, array: NDArray[Any]) -> NDArray[np.float32]:
        shape = array.shape
        if array.ndim == 3:  # One person.
            array = array[:, None]
        is_known = array.ndim == 4 and array.shape[2] in JOINT_COUNTS and array.shape[3] == 3
        if not is_known or array.dtype.kind not in "fiu":
            raise MlbError(
                f"{self.name} is {array.dtype} of shape {shape}; expected frames x people x joints "
                "x (x, y, confidence), with 17, 18 or 25 joints."
            )
        if not len(array):
            raise MlbError(f"{self.name} has no frames.")
        _check_counts(self.name, *array.shape[:2])
        keypoints = array.astype(np.float32)
        # Other programs mark a missed joint with NaN, or leave it at the origin.
        keypoints[~np.isfinite(keypoints).all(axis=-1) | ~keypoints[..., :2].any(axis=-1)] = 0
        if (highest := keypoints[..., 2].max(initial=0)) > 2:
            raise MlbError(f"{self.name} has a confidence of {highest:g}; expected 0 to 1.")
        return keypoints


def find_keypoints(path: Path) -> dict[str, KeypointSource]:
    """By the name of the clip that each is for."""
    if path.is_dir() and not _frame_files(path):
        visible = sorted(each for each in path.iterdir() if not each.name.startswith("."))
        folders = {each.name: KeypointSource(each) for each in visible if each.is_dir()}
        files = [each for each in visible if each.suffix.lower() == ".npy"]
        arrays = {each.stem: KeypointSource(each) for each in files}
        if twice := sorted(folders.keys() & arrays.keys()):
            raise MlbError(f'{path} has both a folder and a file for "{twice[0]}". Remove one.')
        return folders | arrays
    if not path.exists():
        raise MlbError(f"There is no file or folder {path}.")
    if path.is_dir() or path.suffix.lower() == ".npy":
        return {path.name if path.is_dir() else path.stem: KeypointSource(path)}
    with _explaining(path.name), zipfile.ZipFile(path) as archive:
        return {
            each.filename.removesuffix(".npy"): KeypointSource(path, each.filename, each.CRC)
            for each in archive.infolist()
        }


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


def _check_counts(name: str, frames: int, people: int) -> None:
    if frames > MAX_FRAMES or people > MAX_PEOPLE or frames * people * 300 > MAX_CLIP_BYTES:
        raise MlbError(
            f"{name} has {frames:,} frames of {people:,} people; the limits are {MAX_FRAMES:,} "
            f"frames, {MAX_PEOPLE} people and {MAX_CLIP_BYTES // 300:,} skeletons."
        )


def _has_people_first(skeletons: Skeletons) -> bool:
    """Then it would be a few frames of a crowd, in which each person overlaps the next."""
    frames, people = skeletons.shape[:2]
    is_there = is_seen(skeletons).sum(axis=-1) > 0
    both = is_there[:, :-1] & is_there[:, 1:]
    if people <= max(frames, _FEWEST_FOR_A_CROWD) or not both.any():
        return False
    apart = np.linalg.norm(np.diff(mass_centres(skeletons), axis=1)[both], axis=-1)
    return bool(np.median(apart / sizes(skeletons[:, 1:][both])) < _SAME_PERSON_SIZES)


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
    joints = {len(person) for people in frames.values() for person in people} or {18}
    if len(joints) > 1:
        raise MlbError(f"{folder} mixes skeletons of {min(joints)} and {max(joints)} joints.")
    first, most = min(frames), max(map(len, frames.values()))
    _check_counts(folder.name, max(frames) - first + 1, most)
    keypoints = np.zeros((max(frames) - first + 1, most, joints.pop(), 3), np.float32)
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
        return [np.array(values, np.float32).reshape(-1, 3) for values in flat if values]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise MlbError(
            f"{file} is not OpenPose's JSON, which has people[].pose_keypoints_2d as x, y, "
            f"confidence triples ({type(error).__name__}: {error})."
        ) from error
