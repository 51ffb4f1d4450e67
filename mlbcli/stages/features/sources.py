"""Finding each clip's array among a user's files, and reading it as a table of numbers."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_FEATURE_VALUES
from mlbcli.core.names import Axes
from mlbcli.core.progress import listed
from mlbcli.stages.features.formats import FORMATS, UNNAMED, open_arrays
from mlbcli.store.files import checksum


@dataclass(frozen=True)
class FeatureSource:
    """One clip's features: a file, or a member of an archive."""

    name: str
    path: Path
    load: Callable[[], NDArray[Any]]
    axes: Axes | None

    def __str__(self) -> str:
        return self.name

    def read(self) -> NDArray[Any]:
        """Steps x width. Axes of length one, as a batch or a pooled picture leaves, are dropped."""
        array = self.load()
        sides = [side for side in array.shape if side != 1]
        if array.ndim < 2 or len(sides) > 2 or not array.size or array.dtype.kind not in "fiub":
            raise MlbError(
                f"{self} is {array.dtype} of shape {array.shape}; expected steps x width numbers."
            )
        if array.size > MAX_FEATURE_VALUES:
            raise MlbError(f"{self} is over the limit of {MAX_FEATURE_VALUES:,} values a clip.")
        table = array.reshape(sides if len(sides) == 2 else (len(array), -1))
        return table.T if self.axes is Axes.WIDTH_STEPS else table

    def version(self, table: NDArray[Any]) -> object:
        """What tells this content from another. It ignores the other arrays of the file."""
        # Stored imports of .npy files are named by the file's checksum.
        if self.path.suffix.lower() == ".npy" and self.axes is not Axes.WIDTH_STEPS:
            return checksum(self.path)
        return zlib.crc32(np.ascontiguousarray(table).data), table.shape, table.dtype.str


def find_features(
    path: Path, key: str | None, axes: Axes | None
) -> list[tuple[str, FeatureSource]]:
    """Each with the name of the clip that it is for. No file of a folder is opened yet."""
    if path.is_dir():
        return [
            (file.stem, FeatureSource(file.name, file, partial(_load_one, file, key), axes))
            for file in path.iterdir()
            if file.suffix.lower() in FORMATS
        ]
    if not path.exists():
        raise MlbError(f"There is no file or folder {path}.")
    if path.suffix.lower() not in FORMATS:
        raise MlbError(f"{path} is neither a folder nor a file of {listed(list(FORMATS))}.")
    loaders = open_arrays(path)
    if key or UNNAMED in loaders:
        return [(path.stem, FeatureSource(path.name, path, partial(_load_one, path, key), axes))]
    return [
        (member, FeatureSource(f"{path.name}/{member}", path, load, axes))
        for member, load in loaders.items()
    ]


def _load_one(file: Path, key: str | None) -> NDArray[Any]:
    loaders = open_arrays(file)
    if UNNAMED in loaders or (key is None and len(loaders) == 1):
        return next(iter(loaders.values()))()
    if key in loaders:
        return loaders[key]()
    keys = listed(sorted(loaders))
    if key is not None:
        raise MlbError(f'{file.name} has no array "{key}" (have: {keys}).')
    if not loaders:
        raise MlbError(f"{file.name} holds no array.")
    raise MlbError(f"{file.name} holds several arrays ({keys}). Choose one with --key NAME.")
