"""Where a workspace keeps its manifests and files, and who may write them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mlbcli.annotations.video_ids import is_url
from mlbcli.core import records
from mlbcli.core.errors import MlbError
from mlbcli.core.options import fingerprint
from mlbcli.store.files import Writer, file_name
from mlbcli.store.manifest import Manifest

SYNTHETIC_MARK = "SYNTHETIC"
SHARED_MANIFEST_WAIT_S = 60


class Busy(MlbError):
    """Another command holds a lock."""


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.videos = self.manifest("videos", records.Video, "video_id")
        self.clips = self.manifest("clips", records.Clip, "clip_id")
        self.events = self.manifest("events", records.Event, "clip_id", "number")
        self.captions = self.manifest("captions", records.Caption, "video_id", "number")
        self.chunks = self.manifest("chunks", records.Chunk, "chunk_id")
        self.frames = self.manifest("frames", records.Frames, "clip_id", "fps")
        self.feature_sets = self.manifest("feature_sets", records.FeatureSet, "name")
        self.features = self.manifest(
            "features", records.Features, "name", "set_fingerprint", "clip_id"
        )
        self.poses = self.manifest("poses", records.Pose, "set_fingerprint", "clip_id")
        self.runs = self.manifest("runs", records.Run, "run")

    def manifest[Row](self, name: str, row_type: type[Row], *key: str) -> Manifest[Row]:
        return Manifest(self.root / "manifests" / f"{name}.parquet", row_type, key)

    def indexed_clips(self) -> dict[str, records.Clip]:
        if not (clips := self.clips.read()):
            raise MlbError(f"No clips are indexed in {self.root}. Run: mlb index [PATH...]")
        return clips

    def stored_location(self, location: str) -> str:
        """Paths inside the workspace are kept relative, so that it can be moved."""
        if is_url(location):
            return location
        path = Path(os.path.normpath(location))
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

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
            raise Busy(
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

    def _scratch(self, manifest: Manifest[Any]) -> Path:
        return self.root / "data" / f".scratch-{manifest.path.stem}"

    def clear_up(self, *manifests: Manifest[Any]) -> None:
        """After a stage that was killed with its work done, and so need not run again."""
        if self._scratch(manifests[0]).exists() or any(m.is_being_written for m in manifests):
            with suppress(Busy), self.writing(*manifests):
                pass

    @contextmanager
    def owning(self, manifest: Manifest[Any]) -> Iterator[Path]:
        """Become a stage's one writer, and clear up after a killed one. It needs no free space."""
        with self.lock(manifest.path.stem):
            shutil.rmtree(scratch := self._scratch(manifest), ignore_errors=True)
            yield scratch

    @contextmanager
    def writing(self, *manifests: Manifest[Any]) -> Iterator[Writer]:
        with self.owning(manifests[0]) as scratch:
            scratch.mkdir(parents=True, exist_ok=True)
            for manifest in manifests:
                manifest.fold()
            try:
                yield Writer(self.root, scratch)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
                for manifest in manifests:
                    manifest.fold()
