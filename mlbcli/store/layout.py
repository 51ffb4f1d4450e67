"""Where a workspace keeps its manifests and files, and who may write them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mlbcli.core import records
from mlbcli.core.errors import MlbError
from mlbcli.core.options import fingerprint
from mlbcli.store.files import Writer, file_name
from mlbcli.store.manifest import Manifest, Row

SYNTHETIC_MARK = "SYNTHETIC"
SHARED_MANIFEST_WAIT_S = 60


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.videos = self._manifest("videos", records.Video, "video_id")
        self.clips = self._manifest("clips", records.Clip, "clip_id")
        self.events = self._manifest("events", records.Event, "clip_id", "number")
        self.captions = self._manifest("captions", records.Caption, "video_id", "number")
        self.cuts = self._manifest("cuts", records.Cut, "clip_id")
        self.chunks = self._manifest("chunks", records.Chunk, "chunk_id")
        self.frames = self._manifest("frames", records.Frames, "clip_id", "fps")
        self.feature_sets = self._manifest("feature_sets", records.FeatureSet, "name")
        self.features = self._manifest(
            "features", records.Features, "name", "set_fingerprint", "clip_id"
        )
        self.poses = self._manifest("poses", records.Pose, "set_fingerprint", "clip_id")
        self.runs = self._manifest("runs", records.Run, "run")

    def _manifest(self, name: str, row_type: type[Row], *key: str) -> Manifest[Row]:
        return Manifest(self.root / "manifests" / f"{name}.parquet", row_type, key)

    def indexed_clips(self) -> dict[str, records.Clip]:
        if not (clips := self.clips.read()):
            raise MlbError(f"No clips are indexed in {self.root}. Run: mlb index [PATH...]")
        return clips

    @property
    def is_synthetic(self) -> bool:
        """Whether `mlb demo` drew this workspace's videos. Every result then says so."""
        return (self.root / "manifests" / SYNTHETIC_MARK).exists()

    def frame_index_path(self, video: records.Video) -> Path:
        parts = "" if video.parts is None else f".{fingerprint(video.parts)}"
        return self.root / "data" / "frame-index" / f"{video.fingerprint}{parts}.npz"

    @property
    def weights_folder(self) -> Path:
        return self.root / "data" / "weights"

    def parts_root(self, video_id: str) -> Path:
        return self.root / "data" / "videos" / f"{file_name(video_id)}.parts"

    def run_folder(self, run: str) -> Path:
        return self.root / "runs" / run

    @contextmanager
    def lock(self, name: str, wait_s: float = 0) -> Iterator[None]:
        path = self.root / "manifests" / ".locks" / file_name(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path)
        try:
            lock.acquire(timeout=wait_s)
        except Timeout:
            raise MlbError(
                f"Another mlb command is writing {name} in {self.root}. Wait for it to end."
            ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def changing_feature_sets(self) -> Iterator[dict[str, records.FeatureSet]]:
        """Two stages share this manifest, so each holds it only for a moment."""
        with self.lock("feature_sets", SHARED_MANIFEST_WAIT_S):
            yield (sets := self.feature_sets.read())
            self.feature_sets.write(sets.values())

    @contextmanager
    def writing(self, *manifests: Manifest[Any]) -> Iterator[Writer]:
        """Become the one writer of these manifests, and clear up after a killed one."""
        name = manifests[0].path.stem
        scratch = self.root / "data" / f".scratch-{name}"
        with self.lock(name):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True, exist_ok=True)
            for manifest in manifests:
                manifest.fold()
            try:
                yield Writer(self.root, scratch)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
                for manifest in manifests:
                    manifest.fold()
