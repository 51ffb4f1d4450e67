"""How the camera moved between two pictures."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mlbcli.video.media.pictures import Pixels

# 2 x 3, from one picture's pixels to another's.
Affine = NDArray[np.float64]

_GRID = 12, 7
# In pixels, how far a point of the background may lie from where the camera's motion puts it.
_MOST_ERROR = 0.5
_FEWEST_POINTS = 12


def camera_motion(first: Pixels, second: Pixels) -> Affine | None:
    """The pan and zoom that most of two small grey pictures agree on, if there is one."""
    height, width = first.shape
    across, down = (np.linspace(0.05, 0.95, count) for count in _GRID)
    points = np.dstack(np.meshgrid(across * width, down * height)).reshape(-1, 1, 2)
    points = points.astype(np.float32)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        first, second, points, points.copy(), winSize=(13, 13), maxLevel=2
    )
    found = status.ravel() == 1
    if found.sum() < _FEWEST_POINTS:
        # There is too little texture to show any motion, so none would disturb a difference.
        return np.eye(2, 3)
    motion, agreeing = cv2.estimateAffinePartial2D(
        points[found], moved[found], ransacReprojThreshold=_MOST_ERROR
    )
    if motion is None or agreeing.sum() < found.sum() / 3:
        return None
    return np.asarray(motion, np.float64)


def moved_back(second: Pixels, motion: Affine) -> Pixels:
    """The second picture, as the camera of the first would have seen it."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = second.shape[1], second.shape[0]
    return np.asarray(
        cv2.warpAffine(second, motion, size, flags=flags, borderMode=cv2.BORDER_REPLICATE), np.uint8
    )
