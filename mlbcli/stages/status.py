"""`mlb status`: a query on the manifests. It opens no video."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from mlbcli.records import DONE, FAILED, Clip, Video
from mlbcli.settings import DEFAULT_FPS, DEFAULT_SIZE, POSE, Kind
from mlbcli.store.files import is_present
from mlbcli.store.layout import Store
from mlbcli.store.runs import run_folders
from mlbcli.tasks import TASKS
from mlbcli.views.features import FeatureSets
from mlbcli.views.origin import origin, video_is_unchanged
from mlbcli.views.task_inputs import staleness

STALE, MISSING = "stale", "missing"

# A state, and the error if it failed.
State = tuple[str, str | None]


@dataclass
class StageStatus:
    stage: str
    name: str
    done: int
    failed: int
    stale: int
    missing: int
    bytes: int
    errors: dict[str, int]
    command: str


@dataclass
class Status:
    root: str
    clips: int = 0
    stages: list[StageStatus] = field(default_factory=list)
    bytes: int = 0
    next: str = "mlb download"


def status(store: Store) -> Status:
    if not (clips := store.clips.read()):
        return Status(str(store.root))
    sets = FeatureSets(store, clips)
    origins = {clip_id: origin(clip, sets.videos[clip.video_id]) for clip_id, clip in clips.items()}
    videos, frames = _videos(store, sets), _frames(store, origins)
    features, runs = _features(sets), _runs(sets)
    stages = [videos, _cuts(store, origins), *frames, *features, runs]
    command = _next_for_data(sets, videos, frames) or _next_for_features(sets, frames, features)
    command = command or ("mlb eval" if runs.done else runs.command)
    return Status(str(store.root), len(clips), stages, _disk_used(store), command)


def _disk_used(store: Store) -> int:
    """Everything in the workspace: also old settings' files, and unfinished downloads."""
    total = 0
    for top in ("data", "manifests", "runs"):
        for folder, _, names in os.walk(store.root / top):
            for name in names:
                with suppress(FileNotFoundError):  # A running stage's draft.
                    total += os.lstat(f"{folder}/{name}").st_size
    return total


def _next_for_data(sets: FeatureSets, videos: StageStatus, frames: list[StageStatus]) -> str | None:
    has_features = any(map(sets.current, sets.sets.values()))
    if has_features and not videos.done and not videos.stale:
        return None  # The features came from elsewhere, so no video is needed.
    if videos.missing or videos.stale or not videos.done:
        return videos.command
    if stale := [stage for stage in frames if stage.stale]:
        return stale[0].command
    # Frames that have become features may be deleted, and a task may need only some kinds.
    tried = max(stage.done + stage.failed for stage in frames)
    is_unfinished = tried < sum(sets.videos[c.video_id].status == DONE for c in sets.clips.values())
    needs_frames = is_unfinished or not any(stage.done for stage in frames)
    return frames[0].command if needs_frames and not has_features else None


def _next_for_features(
    sets: FeatureSets, frames: list[StageStatus], features: list[StageStatus]
) -> str | None:
    extracted = {stage.name: stage.done for stage in frames}
    for stage in features:
        known = sets.sets.get(stage.name)
        available = extracted.get(f"{known.fps:g} fps", 0) if known and known.fps else 0
        if stage.stale or stage.done + stage.failed < available:
            return stage.command
    if any(stage.done for stage in features):
        return None
    rate = next((stage.name.split()[0] for stage in frames if stage.done), f"{DEFAULT_FPS:g}")
    return "mlb features" + f" --fps {rate}" * (float(rate) != DEFAULT_FPS)


def _tally(stage: str, name: str, states: Iterable[State], size: int, command: str) -> StageStatus:
    listed = list(states)
    counts = Counter(state for state, _ in listed)
    errors = Counter(error for state, error in listed if state == FAILED and error)
    done, failed, stale, missing = (counts[state] for state in (DONE, FAILED, STALE, MISSING))
    return StageStatus(
        stage, name, done, failed, stale, missing, size, dict(errors.most_common(3)), command
    )


def _state(is_current: bool, status: str, error: str | None, is_stored: bool) -> State:
    if not is_current:
        return STALE, None
    return (status, error) if status == FAILED or is_stored else (MISSING, None)


def _videos(store: Store, sets: FeatureSets) -> StageStatus:
    def state(video: Video) -> State:
        if video.status == DONE and not video_is_unchanged(store.root, video):
            return (STALE if (store.root / (video.path or "")).exists() else MISSING), None
        return video.status or MISSING, video.error

    stored = store.videos.read()
    used = [stored[video_id] for video_id in {clip.video_id for clip in sets.clips.values()}]
    files = [store.root / video.path for video in used if video.path and not video.adopted]
    size = sum(file.stat().st_size for file in files if file.exists())
    return _tally("download", "", map(state, used), size, "mlb download")


def _cuts(store: Store, origins: dict[str, str]) -> StageStatus:
    rows = store.cuts.read()
    stored = {
        clip_id: row.size_bytes for clip_id, row in rows.items() if is_present(store.root, row)
    }
    states = (
        _state(row.origin == current, row.status, row.error, clip_id in stored)
        if (row := rows.get(clip_id))
        else (MISSING, None)
        for clip_id, current in origins.items()
    )
    return _tally("cut", "", states, sum(stored.values()), "mlb cut")


def _frames(store: Store, origins: dict[str, str]) -> list[StageStatus]:
    rows = store.frames.read()
    stored = {
        key: row.size_bytes
        for key, row in store.chunks.read().items()
        if is_present(store.root, row)
    }
    stages = []
    for fps in sorted({row.fps for row in rows.values()} or {DEFAULT_FPS}):
        states: list[State] = []
        used: set[str] = set()
        options = f" --fps {fps:g}" * (fps != DEFAULT_FPS)
        for clip_id, current in origins.items():
            if (row := rows.get((clip_id, fps))) is None:
                states.append((MISSING, None))
                continue
            used.update(chunks := row.rgb_chunks + (row.flow_chunks or ()))
            states.append(
                _state(
                    row.origin == current, row.status, row.error, all(c in stored for c in chunks)
                )
            )
        finished = [row for row in rows.values() if row.fps == fps and row.status == DONE]
        if finished:
            options += f" --size {finished[-1].size}" * (finished[-1].size != DEFAULT_SIZE)
            options += " --no-flow" * all(row.flow_chunks is None for row in finished)
        size = sum(stored.get(chunk, 0) for chunk in used)
        stages.append(_tally("extract", f"{fps:g} fps", states, size, f"mlb extract{options}"))
    return stages


def _features(sets: FeatureSets) -> list[StageStatus]:
    stages = []
    for name, feature_set in sorted(sets.sets.items()):
        rows = sets.all_rows(feature_set)
        stored = {
            key: row.size_bytes for key, row in rows.items() if is_present(sets.store.root, row)
        }
        states = (
            _state(
                row.origin == sets.origin(feature_set, clip), row.status, row.error, key in stored
            )
            if (row := rows.get(key))
            else (MISSING, None)
            for key, clip in sets.clips.items()
            if key in rows or not feature_set.is_pose or clip.kind == Kind.SEGMENTED
        )
        stage, label = (
            (POSE, feature_set.backbone or "imported")
            if feature_set.is_pose
            else ("features", name)
        )
        stages.append(_tally(stage, label, states, sum(stored.values()), sets.command(name)))
    return stages or [
        _tally("features", "", [(MISSING, None)] * len(sets.clips), 0, "mlb features")
    ]


def _runs(sets: FeatureSets) -> StageStatus:
    is_stale, folders = staleness(sets), run_folders(sets.store.root)
    states: list[State] = [
        (FAILED, folder.problem)
        if folder.problem
        else (STALE if is_stale(folder.card.settings) else DONE, None)
        for folder in folders
    ]
    size = sum(file.stat().st_size for folder in folders for file in folder.path.iterdir())
    return _tally("train", "", states, size, f"mlb train{_task_option(sets.clips.values())}")


def _task_option(clips: Collection[Clip]) -> str:
    """For annotations that have no labels, and so cannot give the default task."""
    for name in ("activity", "type", "speed", "detect"):
        task = TASKS[name]
        if any(clip.kind in task.kinds and task.answer(clip) for clip in clips):
            return f" --task {name}" * (name != "activity")
    return ""
