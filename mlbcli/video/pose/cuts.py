"""Telling when the broadcast changes camera."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mlbcli.video.pose.estimates import Picture

# At a cut, more than this share of the pixels change colour. Real fast pans gave 0.05, and real
# cuts 0.3 or more.
_LEAST_CHANGE = 0.15
_BINS_PER_CHANNEL = 6


def palette(picture: Picture) -> NDArray[np.float32]:
    """The share of the picture that has each colour."""
    small = cv2.resize(picture[::2, ::2], (128, 72), interpolation=cv2.INTER_AREA)
    counts = cv2.calcHist([small], [0, 1, 2], None, [_BINS_PER_CHANNEL] * 3, [0, 256] * 3)
    return np.asarray(counts / counts.sum(), np.float32)


def is_cut(before: NDArray[np.float32], after: NDArray[np.float32]) -> bool:
    return bool(np.abs(after - before).sum() / 2 > _LEAST_CHANGE)
