"""`mlb status`: a query on the manifests. It opens no video."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from mlbcli.core.options import DEFAULT_FPS, DEFAULT_SIZE, POSE, Kind
from mlbcli.core.records import DONE, FAILED, Clip, Video
from mlbcli.experiments.runs import RunSettings, run_folders
from mlbcli.experiments.task_inputs import staleness
from mlbcli.models.tasks import TASKS
from mlbcli.store.features import FeatureSets
from mlbcli.store.files import disk_used, is_present
from mlbcli.store.layout import Store
from mlbcli.store.origin import origin, video_is_unchanged
from mlbcli.store.videos import is_fetched
from mlbcli.workflows.planner.advice import next_command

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
    next: str = "mlb run"
    videos_in_parts: int = 0


def status(store: Store) -> Status:
    if not (clips := store.clips.read()):
        return Status(str(store.root))
    sets = FeatureSets(store, clips)
    origins = {clip_id: origin(clip, sets.videos[clip.video_id]) for clip_id, clip in clips.items()}
    stored = store.videos.read()
    videos = [stored[video_id] for video_id in {clip.video_id for clip in clips.values()}]
    data = [_videos(store, videos), *_frames(store, origins), *_features(sets)]
    is_stale, folders = staleness(sets), run_folders(store.root)
    runs: dict[str, list[RunSettings]] = {DONE: [], STALE: []}
    states: list[State] = [(FAILED, folder.problem) for folder in folders if folder.problem]
    for settings in (folder.card.settings for folder in folders if not folder.problem):
        runs[state := STALE if is_stale(settings) else DONE].append(settings)
        states.append((state, None))
    size = sum(disk_used(folder.path) for folder in folders)
    trained = _tally("train", "", states, size, f"mlb train{_task_option(clips.values())}")
    return Status(
        root=str(store.root),
        clips=len(clips),
        stages=[data[0], _cuts(store, origins), *data[1:], trained],
        # It counts old settings' files and unfinished downloads too.
        bytes=sum(disk_used(store.root / top) for top in ("data", "manifests", "runs")),
        next=_next(sets, data, runs[DONE], runs[STALE]),
        videos_in_parts=sum(video.parts is not None for video in videos),
    )


def _next(
    sets: FeatureSets, data: list[StageStatus], current: list[RunSettings], stale: list[RunSettings]
) -> str:
    # No plan can bring an import up to date.
    imports = (stage.command for stage in data if stage.stale and "--import" in stage.command)
    # With no labels there is no table to plan for, but the stages can still be run.
    unfetched = sum(
        not is_fetched(sets.videos[clip.video_id], clip) for clip in sets.clips.values()
    )
    unfinished = (
        stage.command
        for stage in data
        if stage.stale or stage.missing > (0 if stage.stage == "download" else unfetched)
    )
    return (
        next(imports, None) or next_command(sets, current, stale) or next(unfinished, "mlb audit")
    )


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


def _videos(store: Store, videos: list[Video]) -> StageStatus:
    def state(video: Video) -> State:
        if video.status == DONE and not video_is_unchanged(store.root, video):
            return (STALE if (store.root / (video.path or "")).is_file() else MISSING), None
        return video.status or MISSING, video.error

    size = sum(disk_used(store.root / v.path) for v in videos if v.path and not v.adopted)
    return _tally("download", "", map(state, videos), size, "mlb download")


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


def _task_option(clips: Collection[Clip]) -> str:
    """For annotations that have no labels, and so cannot give the default task."""
    for name in ("activity", "type", "speed", "detect"):
        task = TASKS[name]
        if any(clip.kind in task.kinds and task.answer(clip) for clip in clips):
            return f" --task {name}" * (name != "activity")
    return ""
