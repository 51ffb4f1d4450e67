"""Fetching one video, whole or in parts, through failures and without a loss of quality."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from yt_dlp.utils import YoutubeDLError

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Access
from mlbcli.core.records import Video
from mlbcli.stages.download.in_parts import PartsTransfer
from mlbcli.stages.download.quality import Poorer, QualityFloor, retry_advice
from mlbcli.stages.download.whole import fetch_whole
from mlbcli.video.media.fragments import Span, WholeOnly
from mlbcli.video.media.frame_index import Scan
from mlbcli.video.media.refusals import Setback, judge
from mlbcli.video.media.remote import OnProgress, Wait, connect

FIRST_WAIT_S, LONGEST_WAIT_S = 1.0, 60.0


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
            except Poorer as error:
                setback = Setback("the source now offers only a poorer format", error)
            held = parts.fetched_bytes + sum(f.stat().st_size for f in self.staging.glob("*.part"))
            # A try that got further than any before it does not count as a failure.
            failures = 0 if held > furthest else failures + 1
            furthest = max(furthest, held)
            if failures > self.access.retries:
                raise setback.final_error
            wait_s = min(FIRST_WAIT_S * 2 ** max(failures - 1, 0), LONGEST_WAIT_S)
            self.wait(wait_s, setback.message)

    def _attempt(self, parts: PartsTransfer) -> Fetched:
        floor = QualityFloor(self.staging, self.earlier)
        # Parts that have a row are covered by it, and --force gives up those that have none.
        loose = () if self.earlier or self.force else self.parts_root.glob("*")
        floor.learn_from([*self.staging.glob("*.part"), *loose])
        with connect(self.url, self.access, parts.format_id, self.wait) as remote:
            floor.check_offer(remote)
            why_whole, result = None, None
            if self.spans is not None or self.parts_root.exists():
                try:
                    result = parts.fetch(remote, self.spans, self.on_progress)
                except WholeOnly as reason:
                    why_whole = str(reason)
            path, scan = result or fetch_whole(remote, self.url, self.staging, self.on_progress)
        try:
            floor.check_result(scan, remote)
        except Poorer as error:  # Another try would fetch it all again.
            raise MlbError(str(error)) from error
        advice = None if remote.info.get("direct") else retry_advice(remote)
        return Fetched(path, scan, remote.format_id, why_whole, advice)
