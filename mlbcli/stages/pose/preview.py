"""`mlb pose --preview`: a video of one clip's tracks, or a sheet of many clips' pitches."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.names import POSE
from mlbcli.core.options import Job, Posing, Selection
from mlbcli.core.progress import Reporter
from mlbcli.core.records import DONE, Clip, FeatureSet
from mlbcli.running.selection import clip_named, clips_with_videos
from mlbcli.stages.pose.stage import find_poses, pose_selection
from mlbcli.store.feature_files import read_ball
from mlbcli.store.features import FeatureSets, pose_set
from mlbcli.store.files import file_name, rewriting
from mlbcli.store.frames import StoredFrames
from mlbcli.store.layout import Store
from mlbcli.store.pictures import Footage, Pictures
from mlbcli.store.poses import ClipPoses
from mlbcli.store.sheets import SUFFIXES, write_sheet
from mlbcli.store.snapshot import Snapshot
from mlbcli.store.source import Source
from mlbcli.video.media.decode import read_video
from mlbcli.video.media.drawn import check_replaceable, write_movie
from mlbcli.video.media.pictures import Pixels, resized
from mlbcli.video.pitching import sheet
from mlbcli.video.pitching.footage import Footage as VideoFootage

SHORT_SIDE = 720


def _with_poses(
    store: Store, job: Job, reporter: Reporter, asked: Posing | None, clips: list[Clip]
) -> tuple[FeatureSets, FeatureSet]:
    """Finds the clips' poses first if they lack them, with the settings now in use."""
    sets = FeatureSets(Snapshot(store))
    shown = sets.sets.get(POSE)
    if asked or not shown:
        shown = pose_set(asked or Posing())
    request = shown.method
    if isinstance(request, Posing) and (
        job.force or not all(ClipPoses.of(sets, shown, clip) for clip in clips)
    ):
        kinds, ids = {clip.kind for clip in clips}, frozenset(clip.clip_id for clip in clips)
        only = replace(job, selection=Selection(kinds=tuple(kinds), clip_ids=ids))
        if stopped := find_poses(store, only, reporter, request, may_switch=False).stopped:
            raise StopStage(stopped)
        return FeatureSets(Snapshot(store)), pose_set(request)
    return sets, shown


def write_pose_sheet(
    store: Store, job: Job, reporter: Reporter, asked: Posing | None, ids: list[str], path: Path
) -> list[Path]:
    """Of the clips with these ids, or else of the job's pitch clips."""
    check_replaceable(path, SUFFIXES)
    snapshot = Snapshot(store)
    clips = [clip_named(snapshot.clips, clip_id) for clip_id in ids]
    clips = clips or clips_with_videos(snapshot, pose_selection(job), reporter)
    sets, shown = _with_poses(store, job, reporter, asked, clips)
    if not shown.method:
        raise MlbError(
            "A sheet shows the pitches that mlb pose finds in video, and these poses are imported. "
            "Add --model blazepose, or preview one clip as a video."
        )

    def rows() -> Iterator[tuple[str, Pixels | None]]:
        with reporter.progress("sheet", len(clips), "clips") as advance:
            for clip in clips:
                yield _sheet_row(sets, shown, clip)
                advance(1)

    return write_sheet(path, rows())


def _sheet_row(sets: FeatureSets, shown: FeatureSet, clip: Clip) -> tuple[str, Pixels | None]:
    poses = ClipPoses.of(sets, shown, clip)
    if not poses or (row := poses.row).release_s is None:
        tried = sets.tried_row(shown, clip)
        cause = (tried and tried.error) or "It has no release. Run: mlb pose"
        return f"{clip.clip_id}: {cause}", None
    source = Source.of(sets.store, sets.snapshot.videos[clip.video_id])
    skeletons = poses.tracks.through_time(row.pitcher_track, len(poses.times_s))
    ball = read_ball(sets.store.root / row.path)
    pitch = sheet.Shown(row.release_s, row.tempo or 1, poses.times_s, skeletons, ball)
    with read_video(source.path, index := source.index()) as video:
        frames = index.timeline.frames_between(clip.start_s, clip.end_s)
        pictures = sheet.row(VideoFootage(video, frames), pitch)
    facts = sheet.facts(row.release_s, row.hand, row.speed_mph, row.delivery_seen)
    return f"{clip.clip_id}: {facts}", pictures


def write_preview(
    store: Store,
    job: Job,
    reporter: Reporter,
    asked: Posing | None,
    clip_id: str,
    path: Path | None,
) -> Path:
    clip = clip_named(Snapshot(store).clips, clip_id)
    path = path or store.root / "previews" / f"{file_name(clip_id)}.pose.mp4"
    check_replaceable(path)
    sets, shown = _with_poses(store, job, reporter, asked, [clip])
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
