"""`mlb clean`: freeing disk space. It removes only files that the manifests show to be ours."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mlbcli.core.options import POSE
from mlbcli.core.records import Output
from mlbcli.store.features import IMPORTED_POSES, FeatureSets, pose_set
from mlbcli.store.layout import Store
from mlbcli.store.manifest import Manifest
from mlbcli.store.origin import origin


def clean_cuts(store: Store, only_unused: bool) -> int:
    with store.writing(store.cuts):
        rows, origins = store.cuts.read().values(), _origins(store)
        kept = [row for row in rows if only_unused and origins.get(row.clip_id) == row.origin]
        freed = _remove(store.root, rows, kept)
        store.cuts.write(kept)
    return freed


def clean_frames(store: Store, only_unused: bool) -> int:
    with store.writing(store.chunks, store.frames):
        origins, chunks = _origins(store), store.chunks.read()
        frames = [
            r
            for r in store.frames.read().values()
            if only_unused and origins.get(r.clip_id) == r.origin
        ]
        used = {chunk for row in frames for chunk in row.rgb_chunks + (row.flow_chunks or ())}
        kept = [chunk for chunk_id, chunk in chunks.items() if chunk_id in used]
        store.frames.write(frames)
        freed = _remove(store.root, chunks.values(), kept)
        store.chunks.write(kept)
    return freed


def clean_features(store: Store, only_unused: bool) -> int:
    return _clean_sets(store, store.features, "features/*/*/*.safetensors", only_unused)


def clean_poses(store: Store, only_unused: bool) -> int:
    return _clean_sets(store, store.poses, "poses/*/*.safetensors", only_unused)


def _clean_sets(store: Store, manifest: Manifest[Any], files: str, only_unused: bool) -> int:
    with store.writing(manifest), store.changing_feature_sets() as stored:
        sets, rows = FeatureSets(store, store.indexed_clips()), manifest.read().values()
        own = [each for each in sets.sets.values() if each.is_pose == (manifest is store.poses)]
        # What was imported may be the only copy, and mlb cannot make it again.
        kept = [row for row in rows if row.set_fingerprint == IMPORTED_POSES]
        for each in own:
            if not each.backbone:
                kept += sets.all_rows(each).values()
            elif only_unused:
                kept += sets.tried(each).values()
            else:
                del stored[each.name]
        if POSE not in stored and any(row.set_fingerprint == IMPORTED_POSES for row in kept):
            stored[POSE] = pose_set(None)
        # Files of superseded rows are in no manifest any more, so go by folder.
        wanted = {store.root / row.path for row in kept}
        freed = _unlink(file for file in (store.root / "data").glob(files) if file not in wanted)
        manifest.write(dict.fromkeys(kept))
    return freed


def _origins(store: Store) -> dict[str, str]:
    videos = store.videos.read()
    return {key: origin(clip, videos[clip.video_id]) for key, clip in store.indexed_clips().items()}


def _remove(root: Path, rows: Iterable[Output], kept: Iterable[Output]) -> int:
    paths = {row.path for row in rows if row.path} - {row.path for row in kept}
    return _unlink(
        file
        for path in paths
        if (file := (root / path)).resolve().is_relative_to((root / "data").resolve())
    )


def _unlink(files: Iterable[Path]) -> int:
    freed = 0
    for file in files:
        if file.is_file():
            freed += file.stat().st_size
            file.unlink()
    return freed
