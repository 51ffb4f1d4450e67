"""`mlb pose --preview`: a video of everyone's track, with the pitcher marked."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.names import POSE
from mlbcli.core.options import Job, Posing, Selection
from mlbcli.core.progress import Reporter
from mlbcli.core.records import DONE, Clip
from mlbcli.running.selection import clip_named
from mlbcli.stages.pose.stage import find_poses
from mlbcli.store.features import FeatureSets, pose_set
from mlbcli.store.files import file_name, rewriting
from mlbcli.store.frames import StoredFrames
from mlbcli.store.layout import Store
from mlbcli.store.pictures import Footage, Pictures
from mlbcli.store.poses import ClipPoses
from mlbcli.store.snapshot import Snapshot
from mlbcli.video.media.drawn import check_replaceable, write_movie
from mlbcli.video.media.pictures import Pixels, resized

SHORT_SIDE = 720


def write_preview(
    store: Store,
    job: Job,
    reporter: Reporter,
    asked: Posing | None,
    clip_id: str,
    path: Path | None,
) -> Path:
    """Finds the clip's poses first if it lacks them, with the settings now in use."""
    sets = FeatureSets(Snapshot(store))
    clip = clip_named(sets.snapshot.clips, clip_id)
    path = path or store.root / "previews" / f"{file_name(clip_id)}.pose.mp4"
    check_replaceable(path)
    shown = sets.sets.get(POSE)
    if asked or not shown:
        shown = pose_set(asked or Posing())
    request = shown.method
    if isinstance(request, Posing) and (job.force or not ClipPoses.of(sets, shown, clip)):
        alone = replace(job, selection=Selection(kinds=(clip.kind,), clip_ids=frozenset([clip_id])))
        if stopped := find_poses(store, alone, reporter, request, may_switch=False).stopped:
            raise StopStage(stopped)
        sets, shown = FeatureSets(Snapshot(store)), pose_set(request)
    if not (poses := ClipPoses.of(sets, shown, clip)):
        cause = (row := sets.tried_row(shown, clip)) and row.error
        raise MlbError(cause or f'Clip "{clip_id}" has no current poses. Run: {sets.command(POSE)}')
    if poses.row.error:
        reporter.note(poses.row.error)

    footage = _footage(sets, clip, poses, shown.fps)

    def drawn() -> Iterator[tuple[float, Pixels]]:
        pictures = footage.read(np.arange(len(footage.times_s)))
        for time_s, picture in zip(footage.times_s.tolist(), pictures, strict=True):
            poses.draw(picture := resized(picture, SHORT_SIDE), time_s)
            yield time_s, picture

    with rewriting(path) as draft:
        write_movie(draft, drawn(), len(footage.times_s) / clip.length_s)
    return path


def _footage(sets: FeatureSets, clip: Clip, poses: ClipPoses, fps: float | None) -> Footage:
    video = sets.snapshot.videos[clip.video_id]
    if video.status != DONE or not (sets.store.root / (video.path or "")).is_file():
        return poses.blank_footage(SHORT_SIDE)
    fps = fps or len(poses.times_s) / clip.length_s
    return Pictures(StoredFrames(sets.snapshot)).from_video(clip, SHORT_SIDE, fps)
