"""One person's skeletons at another frame rate."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from mlbcli.video.pose.skeleton import JOINTS, Skeletons, is_seen

# Rates within this share of each other count as one, as clips' times are rounded.
_SAME_RATE = 0.03
# Faster skeletons would cost time and memory, and broadcasts have none.
_HIGHEST_FPS = 60.0


def is_same_rate(fps: float, other_fps: float) -> bool:
    return math.isclose(fps, other_fps, rel_tol=_SAME_RATE)


def common_rate(rates: Iterable[float]) -> float:
    """The lower quartile. Dropping frames makes clips alike, and inventing frames does not."""
    quartile = np.percentile(list(rates), 25, method="lower")
    return min(float(f"{quartile:.3g}"), _HIGHEST_FPS)


def frame_places(frames: int, fps: float, to_fps: float) -> NDArray[np.float64]:
    """Where the frames of the new rate fall among the old ones. Both begin together."""
    stride = 1 if is_same_rate(fps, to_fps) else fps / to_fps
    return np.arange(int((frames - 1) / stride + 1e-6) + 1, dtype=np.float64) * stride


def skeletons_at(features: Skeletons, places: NDArray[np.float64]) -> Skeletons:
    """Frames x 54, at fractions of a frame. Beside a missed joint, the nearer frame stands."""
    skeletons = features.reshape(len(features), JOINTS, 3)
    places = places.round(6).clip(0, len(features) - 1)
    before, after = (skeletons[each(places).astype(int)] for each in (np.floor, np.ceil))
    share = (places % 1).astype(np.float32)[:, None, None]
    share = np.where((is_seen(before) & is_seen(after))[..., None], share, share.round())
    between: Skeletons = before * (1 - share) + after * share
    return between.reshape(len(places), -1)
