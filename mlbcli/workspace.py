"""Reading a workspace from Python."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mlbcli.errors import MlbError
from mlbcli.flow_levels import to_pixels
from mlbcli.media.frame_index import FrameIndex
from mlbcli.records import DONE, Clip, Frames, Video
from mlbcli.settings import DEFAULT_FPS, Stream, rounded_rate
from mlbcli.store.feature_files import read_features, read_times
from mlbcli.store.files import is_intact
from mlbcli.store.layout import Store
from mlbcli.store.manifest import Manifest, Row
from mlbcli.timeline import SECOND
from mlbcli.views.features import FeatureSets
from mlbcli.views.frames import clip_chunks, read_samples, sample_range
from mlbcli.views.origin import current_videos, origin

if TYPE_CHECKING:
    import pandas as pd

Value = TypeVar("Value")

_PIXELS_OF_LEVEL = to_pixels(np.arange(256, dtype=np.float32))


class Workspace:
    """A folder of manifests, data and runs: `root`, else `MLB_ROOT`, else the current folder."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self._store = Store(Path(root or os.environ.get("MLB_ROOT") or ".").expanduser())
        self._cache: dict[str, tuple[object, Any]] = {}

    @property
    def root(self) -> Path:
        return self._store.root

    def clips(self) -> "pd.DataFrame":
        self._store.indexed_clips()
        return self._table(self._store.clips)

    def events(self) -> "pd.DataFrame":
        """The events of continuous clips, in seconds from the start of the video."""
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
        samples = sample_range(self._frames_row(clip_id, fps), Stream.RGB)
        video = self._videos()[self._clip(clip_id).video_id]
        sampling = FrameIndex.load(self._store.frame_index_path(video)).timeline.sampling(
            rounded_rate(fps)
        )
        return sampling.times[samples.start : samples.stop] / SECOND

    def features(self, clip_id: str, name: str) -> NDArray[np.float32]:
        """Steps x width."""
        return read_features(self._feature_file(clip_id, name)).astype(np.float32)

    def feature_times(self, clip_id: str, name: str) -> NDArray[np.float64]:
        """The time of each step, in seconds from the start of the video."""
        return read_times(self._feature_file(clip_id, name))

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

    def _videos(self) -> dict[str, Video]:
        return self._cached("videos", lambda: current_videos(self._store))

    def _table(self, manifest: Manifest[Any]) -> "pd.DataFrame":
        rows = [vars(row) for row in self._rows(manifest).values()]
        table: pd.DataFrame = pa.Table.from_pylist(rows, manifest.schema).to_pandas()
        return table

    def _clip(self, clip_id: str) -> Clip:
        if clip_id not in (clips := self._rows(self._store.clips)):
            raise MlbError(f'There is no clip "{clip_id}" in {self.root}. See: workspace.clips()')
        return clips[clip_id]

    def _frames_row(self, clip_id: str, fps: float) -> Frames:
        clip, fps = self._clip(clip_id), rounded_rate(fps)
        row = self._rows(self._store.frames).get((clip_id, fps))
        if row is None or row.origin != origin(clip, self._videos()[clip.video_id]):
            raise MlbError(
                f'Clip "{clip_id}" has no current frames at {fps:g} fps. Run: mlb extract '
                f"--fps {fps:g}"
            )
        if row.status != DONE:
            raise MlbError(f'Clip "{clip_id}" failed in mlb extract: {row.error}')
        return row

    def _samples(self, row: Frames, stream: Stream) -> NDArray[np.uint8]:
        chunks = clip_chunks(row, stream, self._rows(self._store.chunks))
        return np.stack([p for _, p in read_samples(self.root, chunks, sample_range(row, stream))])

    def _feature_file(self, clip_id: str, name: str) -> Path:
        clip = self._clip(clip_id)
        sets = self._cached("sets", lambda: FeatureSets(self._store, self._rows(self._store.clips)))
        feature_set = sets.named(name)
        row = sets.all_rows(feature_set).get(clip_id)
        if row and row.error:
            raise MlbError(f'Clip "{clip_id}" failed in mlb features: {row.error}')
        if not row or row.origin != sets.origin(feature_set, clip) or not is_intact(self.root, row):
            raise MlbError(f'Clip "{clip_id}" has no current "{name}". Run: {sets.command(name)}')
        return self.root / row.path


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:  # A journal that has just been folded in.
        return None
