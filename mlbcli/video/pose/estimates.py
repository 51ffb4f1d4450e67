"""What the pose models take and give."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]


@dataclass(frozen=True)
class Region:
    """Where to look for one person, in pixels. `tilt` is his lean to the right, in radians."""

    x: float
    y: float
    width: float
    height: float
    tilt: float = 0


@dataclass(frozen=True)
class Estimate:
    """Joints x (x, y, confidence) in pixels, in the model's layout; and where to look next."""

    keypoints: NDArray[np.float32]
    region: Region


class Estimator(Protocol):
    def __call__(self, picture: Picture, regions: list[Region]) -> list[Estimate | None]: ...
