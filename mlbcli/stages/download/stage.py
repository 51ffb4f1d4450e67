"""Choosing the videos, or the parts of them, that are missing."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from mlbcli.annotations.overlap import by_video
from mlbcli.annotations.video_ids import ids_in_name
from mlbcli.core.errors import MlbError
from mlbcli.core.options import Access, Job
from mlbcli.core.progress import Outcome, Reporter, byte_size, counted, listed
from mlbcli.core.records import DONE, Clip, Video
from mlbcli.running import workers
from mlbcli.running.local_videos import Remarks, VideoLedger, is_ready
from mlbcli.running.runner import run_units
from mlbcli.running.selection import select_clips
from mlbcli.stages.download.unit import VideoUnit
from mlbcli.store.costs import download_bytes
from mlbcli.store.files import content_fingerprint
from mlbcli.store.identity import is_fetched
from mlbcli.store.layout import Store
from mlbcli.video.media.frame_index import FrameIndex

# More downloads at once invite a rate limit.
DEFAULT_WORKERS = 2


def download(
    store: Store,
    job: Job,
    reporter: Reporter,
    access: Access,
    folder: Path | None = None,
    on_ready: Callable[[str], None] = lambda video_id: None,
) -> Outcome:
    """If the job selects among a video's clips, only their parts of it are fetched.

    `on_ready` is told the id of each video as soon as its row is recorded.
    """
    outcome, in_parts = Outcome("download", "video"), job.selection.is_within_videos
    clips = by_video(select_clips(store.indexed_clips().values(), job.selection))
    offered = _files_by_id(folder) if folder else None
    if access.cookies is not None or access.browser:
        from mlbcli.video.media.remote import check_access

        check_access(access)
    remarks, late = Remarks(), dict[Video, int]()
    with store.writing(store.videos, store.clips) as writer:
        ledger, units = VideoLedger(store), []
        videos = ledger.before
        for video_id in list(clips)[: job.selection.limit]:
            video, files = videos[video_id], None if offered is None else offered[video_id]
            is_enough = video.parts is None or (
                in_parts and all(is_fetched(video, clip) for clip in clips[video_id])
            )
            is_settled = files == [] or not (job.force or _offers_another(video, files))
            if is_enough and is_settled and is_ready(store, video):
                outcome.already_done += 1
                _remove_unused_parts(store, video)
                continue
            spans = None
            if in_parts and not any(clip.is_whole_file for clip in clips[video_id]):
                spans = [(clip.start_s, clip.end_s) for clip in clips[video_id]]
            units.append(
                VideoUnit(store, writer, reporter, remarks, video, access, files, spans, job.force)
            )
        if folder and not outcome.already_done and not any(unit.files for unit in units):
            raise MlbError(
                f"No file in {folder} is named for a video. Use ID.mp4 or 'Title [ID].mp4', with "
                f'an id such as "{next(iter(clips))}".'
            )
        sizes = [
            download_bytes(store.root, unit.video, clips[unit.video.video_id], in_parts)
            for unit in units
            if unit.url
        ]
        _estimate_disk(store, sizes, reporter)

        def record(rows: list[Video]) -> None:
            ledger.record(rows)
            for row in rows:
                outcome.count(row.video_id, row.error)
                if row.status == DONE:
                    _remove_unused_parts(store, row)
                    late[row] = _late_clips(store, row, clips[row.video_id])
                    on_ready(row.video_id)

        pool = workers.threads((job.workers or DEFAULT_WORKERS) if sizes else job.cores)
        progress = reporter.progress("download", len(units), "videos")
        outcome.stopped = run_units(units, pool, record, progress)
    remarks.say(reporter)
    _name_late_clips(late, reporter)
    return outcome


def _files_by_id(folder: Path) -> dict[str, list[Path]]:
    files = defaultdict(list)
    for file in sorted(folder.absolute().iterdir()):
        for video_id in ids_in_name(file.name):
            files[video_id].append(file)
    return files


def _offers_another(video: Video, files: list[Path] | None) -> bool:
    """Whether `--from` holds other content for a video that was adopted before."""
    existing = [file for file in files or () if file.is_file()]
    return (
        video.adopted
        and bool(existing)
        and video.file_fingerprint not in set(map(content_fingerprint, existing))
    )


def _remove_unused_parts(store: Store, video: Video) -> None:
    """Those that a whole download has replaced, and those of a file that the source replaced."""
    root = store.parts_root(video.video_id)
    if video.adopted or not root.is_dir():
        return
    for folder in root.iterdir() if video.parts is not None else [root]:
        if folder != store.root / (video.path or ""):
            shutil.rmtree(folder, ignore_errors=True)


def _estimate_disk(store: Store, sizes: list[int], reporter: Reporter) -> None:
    if sizes:
        needed, free = sum(sizes), shutil.disk_usage(store.root).free
        advice = " That may not fit: use --games, or --root on a larger disk."
        reporter.note(
            f"Disk estimate for {counted(len(sizes), 'video')}: {byte_size(needed)} at 4 Mbit/s; "
            f"{byte_size(free)} is free.{advice if needed > free else ''}"
        )


def _late_clips(store: Store, video: Video, clips: list[Clip]) -> int:
    if not (timed := [clip for clip in clips if not clip.is_whole_file]):
        return 0
    timeline = FrameIndex.load(store.frame_index_path(video)).timeline
    return sum(not timeline.reaches(clip.end_s) for clip in timed)


def _name_late_clips(late: dict[Video, int], reporter: Reporter) -> None:
    ends = sorted(
        f"{v.video_id} ends at {v.duration_s:.2f} s" for v, count in late.items() if count
    )
    if ends:
        reporter.note(f"{listed(ends, 3)}, so {counted(sum(late.values()), 'clip')} will fail.")
