"""One video: fetched or adopted, then verified and given its row."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Access
from mlbcli.core.records import DONE, Video
from mlbcli.running import workers
from mlbcli.running.local_videos import LocalUnit
from mlbcli.store.files import file_name
from mlbcli.store.identity import link_to_fetch, own_file, video_state
from mlbcli.video.media.fragments import Span


@dataclass(frozen=True)
class VideoUnit(LocalUnit):
    access: Access
    # What `--from` offers for this video; None without that option.
    files: list[Path] | None
    # None wants the whole video.
    spans: list[Span] | None
    force: bool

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
            self.remarks.add(video_id, f"fetched whole, as {why_whole}.")
        again = "with mlb download --force --games and these ids."
        self._describe(fetched.scan, fetched.retry_advice and f"{fetched.retry_advice}, {again}")
        return replace(
            self._verified(path, fetched.scan), adopted=False, format_id=fetched.format_id
        )
