"""Reading a workspace from Python."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Stream
from mlbcli.core.options import DEFAULT_FPS, rounded_rate
from mlbcli.core.records import Clip
from mlbcli.core.timeline import SECOND
from mlbcli.experiments.pose_features import PoseFeatures
from mlbcli.experiments.runs import find_run
from mlbcli.models.tasks import task_named
from mlbcli.store.feature_files import read_features, read_times
from mlbcli.store.features import FeatureSets
from mlbcli.store.frames import StoredFrames
from mlbcli.store.identity import as_found
from mlbcli.store.layout import Store
from mlbcli.store.manifest import Manifest
from mlbcli.store.snapshot import Snapshot
from mlbcli.video.flow.levels import to_pixels

if TYPE_CHECKING:
    import pandas as pd

    from mlbcli.experiments.trained import TrainedRun

_PIXELS_OF_LEVEL: NDArray[np.float32] = to_pixels(np.arange(256, dtype=np.float32))


class Workspace:
    """A folder of manifests, data and runs: `root`, else `MLB_ROOT`, else the current folder."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self._store = Store(Path(root or os.environ.get("MLB_ROOT") or ".").expanduser())
        self._state: object = None

    def __reduce__(self) -> tuple[type["Workspace"], tuple[Path]]:
        """A data loader's worker gets the folder, and reads the manifests for itself."""
        return Workspace, (self.root,)

    @property
    def root(self) -> Path:
        return self._store.root

    def clips(self) -> "pd.DataFrame":
        return self._table(self._store.clips)

    def events(self) -> "pd.DataFrame":
        """The events of continuous clips, in seconds from the start of the video."""
        return self._table(self._store.events)

    def frames(self, clip_id: str, fps: float = DEFAULT_FPS) -> NDArray[np.uint8]:
        """Frames x height x width x RGB."""
        return self._samples(clip_id, fps, Stream.RGB)

    def flow(self, clip_id: str, fps: float = DEFAULT_FPS) -> NDArray[np.float32]:
        """(frames - 1) x height x width x (x, y), in pixels, clipped to ±20."""
        if not len(planes := self._samples(clip_id, fps, Stream.FLOW)):
            return np.empty((0, *self.frames(clip_id, fps).shape[1:3], 2), np.float32)
        return _PIXELS_OF_LEVEL[np.ascontiguousarray(np.moveaxis(planes, 1, -1))]

    def frame_times(self, clip_id: str, fps: float = DEFAULT_FPS) -> NDArray[np.float64]:
        """The time of each frame, in seconds from the start of the video."""
        clip = self._clip(clip_id)
        return self._frames.times(clip, self._frames.row(clip, rounded_rate(fps))) / SECOND

    def features(self, clip_id: str, name: str, task: str | None = None) -> NDArray[np.float32]:
        """Steps x width. With a task, they are the ones that its runs take their steps from."""
        features = read_features(*self._feature_file(clip_id, name, task)).astype(np.float32)
        if not (known := self._sets.named(name)).is_pose:
            return features
        clip = self._sets.snapshot.merged(self._sets.snapshot.clips[clip_id])
        return PoseFeatures.of(features, self._sets.pose_rate(known, clip), clip.pitcher)

    def feature_times(
        self, clip_id: str, name: str, task: str | None = None
    ) -> NDArray[np.float64]:
        """The time of each step, in seconds from the start of the video."""
        return read_times(*self._feature_file(clip_id, name, task))

    def run(self, name: str, device: str = "cpu", head: str | None = None) -> "TrainedRun":
        from mlbcli.experiments.trained import TrainedRun

        return TrainedRun(find_run(self.root, name), device, head)

    def _look(self) -> Snapshot:
        """Reads the manifests again whenever a command has written one."""
        files = [*self.root.glob("manifests/*.parquet"), *self.root.glob("manifests/*.journal")]
        state = [(stat.st_mtime_ns, stat.st_size) for file in files if (stat := _stat(file))]
        if state != self._state:
            self._state, snapshot = state, Snapshot(self._store)
            self._frames, self._sets = StoredFrames(snapshot), FeatureSets(snapshot)
        return self._frames.snapshot

    def _table(self, manifest: Manifest[Any]) -> "pd.DataFrame":
        snapshot = self._look()
        rows = [vars(row) for row in snapshot.rows(manifest).values()] if snapshot.clips else []
        table: pd.DataFrame = pa.Table.from_pylist(rows, manifest.schema).to_pandas()
        return table

    def _clip(self, clip_id: str) -> Clip:
        if (clip := (snapshot := self._look()).clips.get(clip_id)) is None:
            raise MlbError(f'There is no clip "{clip_id}" in {self.root}. See: workspace.clips()')
        video = snapshot.rows(self._store.videos)[clip.video_id]
        if as_found(self.root, video) != snapshot.videos[clip.video_id]:
            self._state = None  # Replacing a video's file writes no manifest.
            self._look()
        return clip

    def _samples(self, clip_id: str, fps: float, stream: Stream) -> NDArray[np.uint8]:
        clip = self._clip(clip_id)
        return np.array(list(self._frames.read(self._frames.row(clip, rounded_rate(fps)), stream)))

    def _feature_file(self, clip_id: str, name: str, task: str | None) -> tuple[Path, bool]:
        clip, known = self._clip(clip_id), self._sets.named(name)
        tail = bool(task and task_named(task).has_negatives and known.sees_context)
        return self._sets.file_of(known, clip, tail), tail


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:  # A journal that has just been folded in.
        return None
