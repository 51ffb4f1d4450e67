"""`mlb clean`: freeing disk space. It removes only files that the manifests show to be ours."""

from collections.abc import Iterable
from pathlib import Path

from mlbcli.records import Output
from mlbcli.store.layout import Store
from mlbcli.views.features import FeatureSets
from mlbcli.views.origin import origin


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
    with store.writing(store.features):
        sets = FeatureSets(store, store.indexed_clips())
        # Imported features may be the only copy, and mlb cannot make them again.
        kept_sets = [each for each in sets.sets.values() if only_unused or not each.backbone]
        kept = [
            row
            for each in kept_sets
            for row in (sets.current(each) if each.backbone else sets.all_rows(each)).values()
        ]
        # Files of superseded rows are in no manifest any more, so go by folder.
        wanted = {store.root / row.path for row in kept}
        files = [
            f
            for f in (store.root / "data" / "features").glob("*/*/*.safetensors")
            if f not in wanted
        ]
        freed = _unlink(files)
        store.features.write(kept)
        store.feature_sets.write(kept_sets)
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
