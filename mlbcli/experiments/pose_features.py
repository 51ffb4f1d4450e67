"""A clip's skeletons, with the two facts that a run needs beside them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class PoseFeatures(np.ndarray[Any, np.dtype[np.float32]]):
    """Copies and unbroken stretches keep both facts. Any other selection has no rate."""

    fps: float | None = None
    pitcher: str | None = None

    @classmethod
    def of(
        cls, features: NDArray[np.float32], fps: float | None, pitcher: str | None
    ) -> "PoseFeatures":
        described = features.view(cls)
        described.fps, described.pitcher = fps, pitcher
        return described

    def __array_finalize__(self, source: NDArray[Any] | None) -> None:
        if isinstance(source, PoseFeatures):
            self.fps = source.fps if source.shape == self.shape else None
            self.pitcher = source.pitcher

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(key, slice) and key.step in (None, 1):
            part.fps = self.fps
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (np.asarray(self), self.fps, self.pitcher)

    def __array_wrap__(
        self, array: NDArray[Any], context: object = None, return_scalar: bool = False, /
    ) -> Any:
        """Arithmetic gives plain arrays and numbers."""
        return np.asarray(array)[()] if return_scalar else np.asarray(array)
