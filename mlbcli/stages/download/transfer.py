"""Fetching one video, whole or in parts, through failures and without a loss of quality."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from yt_dlp.utils import YoutubeDLError

from mlbcli.errors import MlbError
from mlbcli.media.fragments import Span, WholeOnly
from mlbcli.media.frame_index import Scan
from mlbcli.media.refusals import UPGRADE, Setback, judge
from mlbcli.media.remote import OnProgress, Remote, Wait, connect
from mlbcli.records import Video
from mlbcli.settings import Access
from mlbcli.stages.download.in_parts import PartsTransfer
from mlbcli.stages.download.whole import fetch_whole
from mlbcli.store.files import rewriting

FIRST_WAIT_S, LONGEST_WAIT_S = 1.0, 60.0
# A site states 60 where the frames give 59.94, or less if some are dropped.
_SAME_RATE = 0.8


@dataclass(frozen=True)
class Quality:
    height: int | None
    fps: float | None

    def is_below(self, other: "Quality") -> bool:
        is_smaller = self.height and other.height and self.height < other.height
        return bool(is_smaller or (self.fps and other.fps and self.fps < other.fps * _SAME_RATE))

    def __str__(self) -> str:
        parts = self.height and f"{self.height}p", self.fps and f"{self.fps:.4g} fps"
        return " at ".join(str(part) for part in parts if part)


@dataclass(frozen=True)
class Fetched:
    """`path` is a file that the caller must move, or a folder of parts that is in its place."""

    path: Path
    scan: Scan
    format_id: str
    # Why all of it was fetched, if parts were wanted.
    why_whole: str | None
    # How a better copy might be had, if the source has several.
    retry_advice: str | None


class _Poorer(MlbError):
    pass


@dataclass
class Transfer:
    url: str
    access: Access
    # Holds what is unfinished of a whole file, and the quality that this transfer began with.
    staging: Path
    # Holds a folder of parts for each version of the file.
    parts_root: Path
    # None wants the whole video.
    spans: list[Span] | None
    # The row of an earlier download, if the new one must be no poorer.
    earlier: Video | None
    force: bool
    on_progress: OnProgress
    wait: Wait

    def run(self) -> Fetched:
        if self.force:
            shutil.rmtree(self.staging, ignore_errors=True)
        self.staging.mkdir(parents=True, exist_ok=True)
        parts = PartsTransfer(self.parts_root, self.staging, self.earlier, self.force)
        failures, furthest = 0, 0
        while True:
            try:
                return self._attempt(parts)
            except YoutubeDLError as error:
                setback = judge(error, self.url)
            except _Poorer as error:
                setback = Setback("the source now offers only a poorer format", error)
            held = parts.fetched_bytes + sum(f.stat().st_size for f in self.staging.glob("*.part"))
            failures, furthest = (0, held) if held > furthest else (failures + 1, furthest)
            if failures > self.access.retries:
                raise setback.last_word
            self.wait(
                min(FIRST_WAIT_S * 2 ** max(failures - 1, 0), LONGEST_WAIT_S), setback.message
            )

    def _attempt(self, parts: PartsTransfer) -> Fetched:
        with connect(self.url, self.access, parts.format_id, self.wait) as remote:
            offered = Quality(remote.info.get("height"), remote.info.get("fps"))
            if not self.earlier or self.earlier.format_id != remote.format_id:
                self._check_no_poorer(offered, remote)
            with rewriting(self._begun) as draft:
                draft.write_text(json.dumps(asdict(offered)))
            why_whole, result = None, None
            if self.spans is not None or self.parts_root.exists():
                try:
                    result = parts.fetch(remote, self.spans, self.on_progress)
                except WholeOnly as reason:
                    why_whole = str(reason)
            path, scan = result or fetch_whole(remote, self.url, self.staging, self.on_progress)
        if not offered.height:  # A plain link states nothing, so only its frames can tell.
            self._check_no_poorer(Quality(scan.height, scan.index.timeline.average_fps), remote)
        advice = None if remote.info.get("direct") else _retry_advice(remote)
        return Fetched(path, scan, remote.format_id, why_whole, advice)

    @property
    def _begun(self) -> Path:
        return self.staging / "quality.json"

    def _check_no_poorer(self, offered: Quality, remote: Remote) -> None:
        floors = []
        if self.earlier:
            floors.append(Quality(self.earlier.height, self.earlier.fps))
        if self._begun.exists():
            floors.append(Quality(**json.loads(self._begun.read_text())))
        for floor in floors:
            if offered.is_below(floor):
                way_out = "delete the video, and add --force" if self.earlier else "add --force"
                raise _Poorer(
                    f"The source now offers only {offered}, and what is here is {floor}, which is "
                    f"kept. {_retry_advice(remote)}. To take the poorer one, {way_out}."
                )


def _retry_advice(remote: Remote) -> str:
    if remote.warnings:
        return f"yt-dlp warned: {'. '.join(remote.warnings[-2:])}. {UPGRADE}, or try again later"
    return f"yt-dlp found nothing better. {UPGRADE}, or try again later or with --cookies"
