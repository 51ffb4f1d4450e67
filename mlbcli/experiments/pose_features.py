"""A clip's skeletons, with the two facts that a run needs beside them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class PoseFeatures(np.ndarray[Any, np.dtype[np.float32]]):
    """An array made from this one has neither fact, as it may hold other frames."""

    fps: float | None = None
    pitcher: str | None = None

    @classmethod
    def of(cls, features: NDArray[np.float32], fps: float, pitcher: str | None) -> "PoseFeatures":
        described = features.view(cls)
        described.fps, described.pitcher = fps, pitcher
        return described

    def __array_wrap__(
        self, array: NDArray[Any], context: object = None, return_scalar: bool = False, /
    ) -> Any:
        """Arithmetic gives plain arrays and numbers."""
        return np.asarray(array)[()] if return_scalar else np.asarray(array)
