"""One video: fetched or adopted, then verified and given its row."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Access
from mlbcli.core.progress import Reporter
from mlbcli.core.records import DONE, FAILED, Output, Video
from mlbcli.running import workers
from mlbcli.store.files import Writer, content_fingerprint, file_name
from mlbcli.store.identity import identified, link_to_fetch, own_file, video_state
from mlbcli.store.layout import Store
from mlbcli.video.media.fragments import Span, header_fingerprint
from mlbcli.video.media.frame_index import Scan
from mlbcli.video.media.parts import Parts
from mlbcli.video.media.verify import verify

DATASET_HEIGHT, DATASET_FPS = 720, 50


@dataclass(frozen=True)
class VideoUnit:
    store: Store
    writer: Writer
    reporter: Reporter
    # Takes a video's id and something to say of it, which is said once for all such videos.
    remark: Callable[[str, str], None]
    access: Access
    video: Video
    # What `--from` offers for this video; None without that option.
    files: list[Path] | None
    # None wants the whole video.
    spans: list[Span] | None
    force: bool

    weight = 1

    @property
    def url(self) -> str | None:
        return link_to_fetch(self.store.root, self.video) if self.files is None else None

    def run(self) -> list[Video]:
        if self.url:
            return [self._fetch(self.url)]
        if len({file.resolve() for file in self.files or ()}) > 1:
            names = " and ".join(file.name for file in self.files or ())
            raise MlbError(f"{names} are all named for this video. Move all but one away.")
        file = self.files[0] if self.files else own_file(self.store.root, self.video)
        if file is None or not file.is_file():
            if self.files is not None:
                name = f"{self.video.video_id}.mp4, .mkv or the like"
                raise MlbError(f"The folder has no whole file named {name}.")
            missing = f"There is no file {file}" if file else "No file or link is known for it"
            raise MlbError(
                f"{missing}. Put {self.video.video_id}.mp4 in a folder: mlb download --from DIR"
            )
        return [self._adopt(file)]

    def failed(self, error: str) -> list[Video]:
        return [replace(self.video, status=FAILED, error=error)]

    def _fetch(self, url: str) -> Video:
        from mlbcli.stages.download.transfer import Transfer  # yt-dlp is slow to import.

        video, video_id = self.video, self.video.video_id
        staging = self.store.root / "data" / "videos" / ".partial" / file_name(video_id)
        is_here = video_state(self.store.root, video) == DONE
        # A deleted video binds its successor too, as outputs were made from it. --force frees it.
        is_binding = video.status and video.height and not video.adopted
        spans, why_whole = self.spans, None
        if spans and video.parts is None and is_here:
            spans, why_whole = None, "it was whole before"
        elif spans and video.fingerprint and not video.header_fingerprint:
            spans, why_whole = None, "only the whole file can show that its outputs are current"

        def wait(seconds: float, reason: str) -> None:
            self.reporter.note(f"{video_id}: {reason}. Waiting {seconds:.2g} s.")
            workers.checkpoint(seconds)

        with self.reporter.transfer(video_id) as show:

            def on_progress(held: int, total: int | None) -> None:
                workers.checkpoint()
                show(held, total)

            fetched = Transfer(
                url=url,
                access=self.access,
                staging=staging,
                parts_root=self.store.parts_root(video_id),
                spans=spans,
                earlier=video if is_binding and (is_here or not self.force) else None,
                force=self.force,
                on_progress=on_progress,
                wait=wait,
            ).run()
        path = fetched.path
        if path.is_file():
            path = path.replace(self._free_name(path))
        shutil.rmtree(staging)
        if why_whole := why_whole or fetched.why_whole:
            self.remark(video_id, f"fetched whole, as {why_whole}.")
        again = "with mlb download --force --games and these ids."
        self._describe(fetched.scan, fetched.retry_advice and f"{fetched.retry_advice}, {again}")
        return replace(
            self._verified(path, fetched.scan), adopted=False, format_id=fetched.format_id
        )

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
        short_side, fps = min(scanned.width, scanned.height), scanned.index.timeline.average_fps
        if fps < DATASET_FPS or short_side < DATASET_HEIGHT:
            refusal = "; --fps 60 will be refused" if fps < DATASET_FPS else ""
            quality = f"{short_side}p at {fps:.4g} fps, below 720p60{refusal}."
            self.remark(self.video.video_id, f"{quality} {retry_advice or ''}".strip())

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
            parts=tuple(parts.held()) if parts else None,
            fetched_s=timeline.fetched_s if parts else None,
            codec=scanned.codec,
            width=scanned.width,
            height=scanned.height,
            fps=timeline.average_fps,
            duration_s=timeline.duration_s,
        )
        video = identified(found, self.video)
        index_path = self.store.frame_index_path(video).relative_to(self.store.root)
        self.writer.write(Output(path=str(index_path)), scanned.index.to_bytes())
        return video
