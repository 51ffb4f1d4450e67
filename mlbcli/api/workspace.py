"""Reading a workspace from Python."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mlbcli.core.errors import MlbError
from mlbcli.core.options import DEFAULT_FPS, Stream, rounded_rate
from mlbcli.core.records import Clip, Frames
from mlbcli.experiments.runs import find_run
from mlbcli.store.feature_files import read_features, read_times
from mlbcli.store.features import FeatureSets
from mlbcli.store.files import is_intact
from mlbcli.store.frames import StoredFrames
from mlbcli.store.layout import Store
from mlbcli.store.manifest import Manifest, Row
from mlbcli.store.origin import current_videos
from mlbcli.video.flow.levels import to_pixels

if TYPE_CHECKING:
    import pandas as pd

    from mlbcli.experiments.trained import TrainedRun

Value = TypeVar("Value")

_PIXELS_OF_LEVEL = to_pixels(np.arange(256, dtype=np.float32))


class Workspace:
    """A folder of manifests, data and runs: `root`, else `MLB_ROOT`, else the current folder."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self._store = Store(Path(root or os.environ.get("MLB_ROOT") or ".").expanduser())
        self._cache: dict[str, tuple[object, Any]] = {}

    def __reduce__(self) -> tuple[type["Workspace"], tuple[Path]]:
        """A data loader's worker gets the folder, and reads the manifests for itself."""
        return Workspace, (self.root,)

    @property
    def root(self) -> Path:
        return self._store.root

    def clips(self) -> "pd.DataFrame":
        self._store.indexed_clips()
        return self._table(self._store.clips)

    def events(self) -> "pd.DataFrame":
        """The events of continuous clips, in seconds from the start of the video."""
        self._store.indexed_clips()
        return self._table(self._store.events)

    def frames(self, clip_id: str, fps: float = DEFAULT_FPS) -> NDArray[np.uint8]:
        """Frames x height x width x RGB."""
        return self._samples(self._frames_row(clip_id, fps), Stream.RGB)

    def flow(self, clip_id: str, fps: float = DEFAULT_FPS) -> NDArray[np.float32]:
        """(frames - 1) x height x width x (x, y), in pixels, clipped to ±20."""
        row = self._frames_row(clip_id, fps)
        if row.samples == 1:
            return np.empty((0, *self.frames(clip_id, fps).shape[1:3], 2), np.float32)
        levels = np.ascontiguousarray(np.moveaxis(self._samples(row, Stream.FLOW), 1, -1))
        flow: NDArray[np.float32] = _PIXELS_OF_LEVEL[levels]
        return flow

    def frame_times(self, clip_id: str, fps: float = DEFAULT_FPS) -> NDArray[np.float64]:
        """The time of each frame, in seconds from the start of the video."""
        return self._stored().times_s(self._clip(clip_id), self._frames_row(clip_id, fps))

    def features(self, clip_id: str, name: str) -> NDArray[np.float32]:
        """Steps x width."""
        return read_features(self._feature_file(clip_id, name)).astype(np.float32)

    def feature_times(self, clip_id: str, name: str) -> NDArray[np.float64]:
        """The time of each step, in seconds from the start of the video."""
        return read_times(self._feature_file(clip_id, name))

    def run(self, name: str, device: str = "cpu") -> "TrainedRun":
        from mlbcli.experiments.trained import TrainedRun

        return TrainedRun(find_run(self.root, name), device)

    def _cached(self, key: str, load: Callable[[], Value]) -> Value:
        """Loads again whenever a command has written a manifest."""
        files = [*self.root.glob("manifests/*.parquet"), *self.root.glob("manifests/*.journal")]
        state = [(stat.st_mtime_ns, stat.st_size) for file in files if (stat := _stat(file))]
        if key not in self._cache or self._cache[key][0] != state:
            self._cache[key] = state, load()
        value: Value = self._cache[key][1]
        return value

    def _rows(self, manifest: Manifest[Row]) -> dict[Any, Row]:
        return self._cached(manifest.path.name, manifest.read)

    def _stored(self) -> StoredFrames:
        return self._cached(
            "stored", lambda: StoredFrames(self._store, current_videos(self._store))
        )

    def _table(self, manifest: Manifest[Any]) -> "pd.DataFrame":
        rows = [vars(row) for row in self._rows(manifest).values()]
        table: pd.DataFrame = pa.Table.from_pylist(rows, manifest.schema).to_pandas()
        return table

    def _clip(self, clip_id: str) -> Clip:
        if clip_id not in (clips := self._rows(self._store.clips)):
            raise MlbError(f'There is no clip "{clip_id}" in {self.root}. See: workspace.clips()')
        return clips[clip_id]

    def _frames_row(self, clip_id: str, fps: float) -> Frames:
        return self._stored().row(self._clip(clip_id), rounded_rate(fps))

    def _samples(self, row: Frames, stream: Stream) -> NDArray[np.uint8]:
        return np.stack(list(self._stored().read(row, stream)))

    def _feature_file(self, clip_id: str, name: str) -> Path:
        clip = self._clip(clip_id)
        sets = self._cached("sets", lambda: FeatureSets(self._store, self._rows(self._store.clips)))
        feature_set = sets.named(name)
        row = sets.tried_row(feature_set, clip)
        if row and row.error:
            raise MlbError(f'Clip "{clip_id}" failed in {sets.command(name)}: {row.error}')
        if not row or not is_intact(self.root, row):
            raise MlbError(f'Clip "{clip_id}" has no current "{name}". Run: {sets.command(name)}')
        return self.root / row.path


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:  # A journal that has just been folded in.
        return None
