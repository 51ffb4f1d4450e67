"""`mlb download`: fetch or adopt each video, verify it and index its frames."""

import os
import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from mlbcli.dataset.overlap import by_video
from mlbcli.dataset.video_ids import is_named_for, is_url, source_of
from mlbcli.errors import MlbError
from mlbcli.media.frame_index import Scan
from mlbcli.media.verify import verify
from mlbcli.records import DONE, FAILED, Clip, Video
from mlbcli.reporting import Outcome, Reporter, byte_size, counted, listed
from mlbcli.running import workers
from mlbcli.running.runner import run_units
from mlbcli.running.selection import select_clips
from mlbcli.settings import Access, Job
from mlbcli.store.files import Writer, content_fingerprint, file_name
from mlbcli.store.layout import Store
from mlbcli.views.source import Source

# An assumed 4 Mbit/s for 720p60. Asking each server first would double our requests.
ASSUMED_BYTES_PER_S = 500_000
# More downloads at once invite a rate limit.
DEFAULT_WORKERS = 2
DATASET_HEIGHT, DATASET_FPS = 720, 50


def download(
    store: Store, job: Job, reporter: Reporter, access: Access, folder: Path | None = None
) -> Outcome:
    outcome = Outcome("download", "video")
    clips = by_video(select_clips(store.indexed_clips().values(), job.selection))
    offered = sorted(folder.absolute().iterdir()) if folder else None
    if access.cookies is not None or access.browser:
        from mlbcli.media.fetch import check_access

        check_access(access)

    with store.writing(store.videos) as writer:
        videos = store.videos.read()
        units = []
        for video_id in list(clips)[: job.selection.limit]:
            video = videos[video_id]
            files = (
                None if offered is None else [f for f in offered if is_named_for(f.name, video_id)]
            )
            ready = _is_ready(store, video)
            if ready and (files == [] or not (job.force or _offers_another(store, video, files))):
                outcome.already_done += 1
            else:
                units.append(_Unit(store, writer, reporter, access, video, files, job.force))
        if (
            offered is not None
            and not outcome.already_done
            and not any(unit.files for unit in units)
        ):
            raise MlbError(
                f"No file in {folder} is named for a video. Use ID.mp4 or 'Title [ID].mp4', with "
                f'an id such as "{next(iter(clips))}".'
            )
        _estimate_disk(store, [clips[unit.video.video_id] for unit in units if unit.url], reporter)

        verified: list[Video] = []

        def record(rows: list[Video]) -> None:
            for row in rows:
                outcome.count(row.video_id, row.error)
                # A failed second attempt leaves the first, good copy in use.
                if row.status == DONE or not _is_ready(store, videos[row.video_id]):
                    store.videos.record([row])
                if row.status == DONE:
                    verified.append(row)
                    _describe(row, clips[row.video_id], reporter)

        count = job.workers or DEFAULT_WORKERS
        with (
            workers.threads(count) as pool,
            reporter.progress("download", len(units), "videos") as advance,
        ):
            outcome.stopped = run_units(units, pool, record, advance)
    _name_lesser_videos(verified, reporter)
    return outcome


def _name_lesser_videos(videos: list[Video], reporter: Reporter) -> None:
    by_quality = defaultdict(list)
    for video in videos:
        is_slow = (video.fps or 0) < DATASET_FPS
        short_side = min(video.width or 0, video.height or 0)
        if is_slow or short_side < DATASET_HEIGHT:
            refusal = "; --fps 60 will be refused" * is_slow
            by_quality[f"{short_side}p at {video.fps:.4g} fps, below 720p60{refusal}"].append(
                video.video_id
            )
    for quality, video_ids in by_quality.items():
        reporter.note(f"{listed(video_ids)}: {quality}.")


def _is_ready(store: Store, video: Video) -> bool:
    try:
        Source.of(store, video).index()
    except MlbError:
        return False
    return True


def _offers_another(store: Store, video: Video, files: list[Path] | None) -> bool:
    """Whether `--from` holds other content for a video that was adopted before."""
    existing = [file for file in files or () if file.is_file()]
    return (
        video.adopted
        and bool(existing)
        and video.fingerprint not in set(map(content_fingerprint, existing))
    )


def _estimate_disk(store: Store, videos: list[list[Clip]], reporter: Reporter) -> None:
    if videos:
        seconds = sum(max(clip.end_s for clip in clips) for clips in videos)
        needed, free = seconds * ASSUMED_BYTES_PER_S, shutil.disk_usage(store.root).free
        advice = (
            " That may not fit: use --games, or --root on a larger disk." if needed > free else ""
        )
        reporter.note(
            f"Disk estimate for {counted(len(videos), 'video')}: {byte_size(needed)} at 4 Mbit/s; "
            f"{byte_size(free)} is free.{advice}"
        )


def _describe(video: Video, clips: list[Clip], reporter: Reporter) -> None:
    if late := sum(clip.end_s > (video.duration_s or 0) + 0.5 / (video.fps or 1) for clip in clips):
        reporter.note(
            f"{video.video_id} ends at {video.duration_s:.2f} s, so {counted(late, 'clip')} "
            "will fail."
        )


@dataclass(frozen=True)
class _Unit:
    store: Store
    writer: Writer
    reporter: Reporter
    access: Access
    video: Video
    # What `--from` offers for this video; None without that option.
    files: list[Path] | None
    force: bool

    weight = 1

    @property
    def _source(self) -> str | None:
        return source_of(self.video.video_id, self.video.source)

    @property
    def _own_file(self) -> Path | None:
        """A user's file that this video is known by."""
        if self.video.adopted and self.video.path and (self.store.root / self.video.path).exists():
            return self.store.root / self.video.path
        return self.store.root / self._source if self._source and not is_url(self._source) else None

    @property
    def url(self) -> str | None:
        return self._source if self.files is None and not self._own_file else None

    def run(self) -> list[Video]:
        if self.url:
            return [self._fetch(self.url)]
        if len({file.resolve() for file in self.files or ()}) > 1:
            names = " and ".join(file.name for file in self.files or ())
            raise MlbError(f"{names} are all named for this video. Move all but one away.")
        file = self.files[0] if self.files else self._own_file
        if file is None or not file.is_file():
            if self.files is not None:
                raise MlbError(
                    f"The folder has no whole file named {self.video.video_id}.mp4, .mkv or "
                    "the like."
                )
            missing = f"There is no file {file}" if file else "No file or link is known for it"
            raise MlbError(
                f"{missing}. Put {self.video.video_id}.mp4 in a folder: mlb download --from DIR"
            )
        return [self._adopt(file)]

    def failed(self, error: str) -> list[Video]:
        return [replace(self.video, status=FAILED, error=error)]

    def _fetch(self, url: str) -> Video:
        from mlbcli.media.fetch import fetch  # yt-dlp is slow to import.

        staging = self.store.root / "data" / "videos" / ".partial" / file_name(self.video.video_id)
        if self.force:
            shutil.rmtree(staging, ignore_errors=True)

        def wait(seconds: float, reason: str) -> None:
            self.reporter.note(f"{self.video.video_id}: {reason}. Trying again in {seconds:g} s.")
            workers.checkpoint(seconds)

        with self.reporter.transfer(self.video.video_id) as show:

            def on_progress(held: int, total: int | None) -> None:
                workers.checkpoint()
                show(held, total)

            fetched = fetch(url, staging, self.access, on_progress, wait)
        target = self._free_name(fetched.path)
        fetched.path.replace(target)
        shutil.rmtree(staging)
        return replace(
            self._verified(target, fetched.scan), adopted=False, format_id=fetched.format_id
        )

    def _adopt(self, file: Path) -> Video:
        scanned = verify(file)
        if scanned.shortfall:
            self.reporter.note(f"{file.name} is cut off: {scanned.shortfall}.")
        file = file.parent.resolve() / file.name
        if not file.is_relative_to(self.store.root):
            # A link keeps every path in the manifests inside the workspace.
            link, draft = (
                self._free_name(file),
                self.writer.scratch / file_name(self.video.video_id),
            )
            draft.symlink_to(file.resolve())
            file = draft.replace(link)
        return replace(self._verified(file, scanned), adopted=True, format_id=None)

    def _free_name(self, content: Path) -> Path:
        """A name that holds nothing, a link of ours, or this very content: never a user's file."""
        folder, stem = self.store.root / "data" / "videos", file_name(self.video.video_id)
        folder.mkdir(parents=True, exist_ok=True)
        plain, digest = folder / f"{stem}{content.suffix}", content_fingerprint(content)
        is_our_download = not self.video.adopted and self.video.path == os.path.relpath(
            plain, self.store.root
        )
        if plain.is_symlink() or not plain.exists() or (is_our_download and self.url):
            return plain
        if self.url and content_fingerprint(plain) == digest:  # Killed just after the rename.
            return plain
        return folder / f"{stem}.{digest[:8]}{content.suffix}"

    def _verified(self, path: Path, scanned: Scan) -> Video:
        video = replace(
            self.video,
            status=DONE,
            error=None,
            path=path.relative_to(self.store.root).as_posix(),
            fingerprint=content_fingerprint(path),
            codec=scanned.codec,
            width=scanned.width,
            height=scanned.height,
            fps=scanned.index.timeline.average_fps,
            duration_s=scanned.index.timeline.duration_s,
        )
        index_path = self.store.frame_index_path(video).relative_to(self.store.root)
        self.writer.write(str(index_path), scanned.index.to_bytes())
        return video
