"""One clip's features and the time of each step, as a safetensors file.

A backbone that sees context also stores a tail: the features of the clip's last seconds alone.
Cropping its whole-clip features would not hide the clip's length, as they show where it began.
A pose file also holds its tracks and, if it was made from video, the ball's path in pixels.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

TimedSteps = tuple[NDArray[Any], NDArray[np.float64]]

_TRACKS = "track_"


def encode_features(
    whole: TimedSteps,
    tail: TimedSteps | None = None,
    tracks: dict[str, NDArray[Any]] | None = None,
    ball: NDArray[np.float64] | None = None,
) -> bytes:
    arrays = {_TRACKS + name: np.ascontiguousarray(array) for name, array in (tracks or {}).items()}
    if ball is not None:
        arrays["ball"] = ball
    for prefix, steps in (("", whole), ("tail_", tail)):
        if steps:
            arrays[f"{prefix}features"] = np.ascontiguousarray(steps[0])
            arrays[f"{prefix}times_s"] = steps[1]
    return save(arrays)


def _read(path: Path, name: str) -> NDArray[Any]:
    with safe_open(path, "np") as file:
        array: NDArray[Any] = file.get_tensor(name)
        return array


def read_features(path: Path, tail: bool = False) -> NDArray[Any]:
    return _read(path, "tail_features" if tail else "features")


def read_times(path: Path, tail: bool = False) -> NDArray[np.float64]:
    return _read(path, "tail_times_s" if tail else "times_s")


def read_tracks(path: Path) -> dict[str, NDArray[Any]]:
    return {name: _read(path, _TRACKS + name) for name in ("frames", "ids", "skeletons")}


def read_ball(path: Path) -> NDArray[np.float64]:
    """Rows of time, x and y."""
    return _read(path, "ball")
