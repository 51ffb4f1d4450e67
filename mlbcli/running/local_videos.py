"""Verifying a video and giving it its row. A user's own file needs nothing more."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mlbcli.annotations.overlap import by_video
from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.options import usable_cores
from mlbcli.core.progress import Reporter, counted, listed
from mlbcli.core.records import DONE, FAILED, Clip, Output, Video
from mlbcli.running import workers
from mlbcli.running.runner import record_rows, run_units
from mlbcli.store.files import Writer, content_fingerprint, file_name, file_stamp
from mlbcli.store.identity import identified, own_file, with_length
from mlbcli.store.layout import Busy, Store
from mlbcli.store.snapshot import Snapshot
from mlbcli.store.source import Source
from mlbcli.video.media.fragments import header_fingerprint
from mlbcli.video.media.frame_index import Scan
from mlbcli.video.media.parts import Parts
from mlbcli.video.media.verify import verify

DATASET_HEIGHT, DATASET_FPS = 720, 50
_MOST_REMARKS = 8


class Remarks:
    """Things to say of videos, each of which is said once for all the videos that it concerns."""

    def __init__(self) -> None:
        self._remarks: list[tuple[str, str]] = []

    def add(self, video_id: str, text: str) -> None:
        self._remarks.append((video_id, text))

    def say(self, reporter: Reporter) -> None:
        by_text = defaultdict(list)
        for video_id, text in sorted(self._remarks):
            by_text[text].append(video_id)
        commonest = sorted(by_text, key=lambda text: -len(by_text[text]))
        for text in commonest[:_MOST_REMARKS]:
            reporter.note(f"{listed(by_text[text])}: {text}")
        if others := {key for text in commonest[_MOST_REMARKS:] for key in by_text[text]}:
            reporter.note(f"Remarks on {counted(len(others), 'more video')} are not shown.")


@dataclass(frozen=True)
class LocalUnit:
    store: Store
    writer: Writer
    reporter: Reporter
    remarks: Remarks
    video: Video

    weight = 1

    @property
    def url(self) -> str | None:
        """Where the video is fetched from, if it is."""
        return None

    def run(self) -> list[Video]:
        return [self._adopt(own_file(self.store.root, self.video) or Path())]

    def failed(self, error: str) -> list[Video]:
        return [replace(self.video, status=FAILED, error=error)]

    def _adopt(self, file: Path) -> Video:
        self._describe(scanned := verify(file), None)
        file = file.parent.resolve() / file.name
        if not file.is_relative_to(self.store.root):
            # A link keeps every path in the manifests inside the workspace.
            link = self._free_name(file)
            draft = self.writer.scratch / file_name(self.video.video_id)
            draft.symlink_to(file.resolve())
            file = draft.replace(link)
        return replace(self._verified(file, scanned), adopted=True, format_id=None)

    def _describe(self, scanned: Scan, retry_advice: str | None) -> None:
        if scanned.shortfall:
            self.reporter.note(f"{self.video.video_id} is cut off: {scanned.shortfall}.")
        timeline = scanned.index.timeline
        for spans, state in (timeline.damaged_s, "damaged"), (timeline.stills_s, "a still picture"):
            if times := [f"{start_s:.2f} to {end_s:.2f} s" for start_s, end_s in spans]:
                self.reporter.note(f"{self.video.video_id} is {state} from {listed(times)}.")
        short_side, fps = min(scanned.width, scanned.height), timeline.average_fps
        if fps < DATASET_FPS or short_side < DATASET_HEIGHT:
            refusal = (
                "; --fps 60 will be refused"
                if fps < DATASET_FPS and not timeline.can_give(60)
                else ""
            )
            quality = f"{short_side}p at {fps:.4g} fps, below 720p60{refusal}."
            self.remarks.add(self.video.video_id, f"{quality} {retry_advice or ''}".strip())

    def _free_name(self, content: Path) -> Path:
        """A name that holds nothing, a link of ours, or this very content: never a user's file."""
        folder, stem = self.store.root / "data" / "videos", file_name(self.video.video_id)
        folder.mkdir(parents=True, exist_ok=True)
        plain, digest = folder / f"{stem}{content.suffix}", content_fingerprint(content)
        is_ours = not self.video.adopted and self.store.root / (self.video.path or "") == plain
        if plain.is_symlink() or not plain.exists() or (is_ours and self.url):
            return plain
        if self.url and content_fingerprint(plain) == digest:  # Killed just after the rename.
            return plain
        return folder / f"{stem}.{digest[:8]}{content.suffix}"

    def _verified(self, path: Path, scanned: Scan) -> Video:
        timeline, parts = scanned.index.timeline, Parts(path) if path.is_dir() else None
        found = replace(
            self.video,
            status=DONE,
            error=None,
            path=path.relative_to(self.store.root).as_posix(),
            file_fingerprint=None if parts else content_fingerprint(path),
            header_fingerprint=parts.header.fingerprint if parts else header_fingerprint(path),
            stream_fingerprint=None if parts else scanned.fingerprint,
            file_stamp=file_stamp(path),
            parts=tuple(parts.held()) if parts else None,
            fetched_s=timeline.fetched_s if parts else None,
            codec=scanned.codec,
            width=scanned.width,
            height=scanned.height,
            fps=timeline.average_fps,
            duration_s=timeline.duration_s,
            corrections=scanned.corrections,
        )
        video = identified(found, self.video)
        index_path = self.store.frame_index_path(video).relative_to(self.store.root)
        self.writer.write(Output(path=str(index_path)), scanned.index.to_bytes())
        return video


def is_ready(store: Store, video: Video) -> bool:
    try:
        Source.of(store, video).index()
    except MlbError:
        return False
    return True


class VideoLedger:
    """The videos' rows, for whoever holds their lock."""

    def __init__(self, store: Store) -> None:
        self.store, self.before = store, store.videos.read()
        self._whole = by_video(clip for clip in store.clips.read().values() if clip.is_whole_file)

    def record(self, rows: list[Video]) -> None:
        """Clips go first, so that no kill leaves a verified video with a guessed length."""
        self.store.clips.record(
            measured
            for row in rows
            for clip in self._whole.get(row.video_id, ())
            if not row.error and (measured := with_length(clip, row)) != clip
        )
        record_rows(self.store.videos, rows, self.before, partial(is_ready, self.store))


def needs_verifying(root: Path, video: Video) -> bool:
    return video.status != DONE and bool((file := own_file(root, video)) and file.is_file())


def verify_local(snapshot: Snapshot, clips: Iterable[Clip], reporter: Reporter) -> None:
    """Those of these clips' files that are new or replaced. The snapshot then shows them."""
    store, remarks = snapshot.store, Remarks()
    videos = (snapshot.videos[key] for key in dict.fromkeys(clip.video_id for clip in clips))
    if not (ids := [video.video_id for video in videos if needs_verifying(store.root, video)]):
        return
    # A download that is running verifies them itself.
    with suppress(Busy), store.writing(store.videos, store.clips) as writer:
        ledger = VideoLedger(store)
        units = [LocalUnit(store, writer, reporter, remarks, ledger.before[key]) for key in ids]
        progress = reporter.progress("verify", len(units), "videos")
        if stopped := run_units(units, workers.threads(usable_cores()), ledger.record, progress):
            raise StopStage(stopped)
    remarks.say(reporter)
    snapshot.read_again()
