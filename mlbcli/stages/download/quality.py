"""The rule that a download never goes on in a poorer format than it has had."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from mlbcli.core.errors import MlbError
from mlbcli.core.records import Video
from mlbcli.store.files import rewriting
from mlbcli.video.media.container import open_video
from mlbcli.video.media.fragments import WholeOnly
from mlbcli.video.media.frame_index import Scan
from mlbcli.video.media.refusals import UPGRADE
from mlbcli.video.media.remote import Remote

# A frame rate of at least this share of another counts as the same. A site states 60 where the
# frames give 59.94, or less if some are dropped.
_SAME_RATE = 0.8
_PROBED_BYTES = 1 << 16


class Poorer(MlbError):
    """The source may offer the better format again, so this is worth another try."""


@dataclass(frozen=True)
class Quality:
    height: int
    fps: float | None

    @classmethod
    def of_start(cls, path: Path) -> "Quality | None":
        """Of an unfinished video, if its first bytes tell."""
        with suppress(MlbError, FileNotFoundError), open_video(path) as (_, stream):
            if height := stream.codec_context.height:
                # A rate that is guessed from a few frames is no ground for a refusal.
                return cls(height, None)
        return None

    def is_below(self, other: "Quality") -> bool:
        is_slower = self.fps and other.fps and self.fps < other.fps * _SAME_RATE
        return self.height < other.height or bool(is_slower)

    def __str__(self) -> str:
        return f"{self.height}p at {self.fps:.4g} fps" if self.fps else f"{self.height}p"


class QualityFloor:
    """That of an earlier download, and that with which the unfinished one began."""

    def __init__(self, staging: Path, earlier: Video | None) -> None:
        self.staging, self.earlier, self.file = staging, earlier, staging / "quality.json"

    def check_offer(self, remote: Remote) -> None:
        """Before any of it is fetched."""
        if height := remote.info.get("height"):
            offered = Quality(height, remote.info.get("fps"))
            if not self.earlier or self.earlier.format_id != remote.format_id:
                self._check(offered, remote)
            self._remember(offered)
        elif self.file.exists() and remote.is_one_file:
            # A plain link states nothing, so its first bytes must tell.
            with suppress(WholeOnly):
                (start := self.staging / "start").write_bytes(remote.read(0, _PROBED_BYTES))
                if probed := Quality.of_start(start):
                    self._check(probed, remote)

    def check_result(self, scanned: Scan, remote: Remote) -> None:
        if not remote.info.get("height"):
            self._check(Quality(scanned.height, scanned.index.timeline.average_fps), remote)

    def learn_from(self, unfinished: list[Path]) -> None:
        """For a source that states no quality."""
        if self.file.exists():
            return
        if found := list(filter(None, map(Quality.of_start, unfinished))):
            self._remember(max(found, key=lambda quality: quality.height))

    def _remember(self, quality: Quality) -> None:
        with rewriting(self.file) as draft:
            draft.write_text(json.dumps(asdict(quality)))

    def _check(self, offered: Quality, remote: Remote) -> None:
        floors = [Quality(self.earlier.height or 0, self.earlier.fps)] if self.earlier else []
        if self.file.exists():
            floors.append(Quality(**json.loads(self.file.read_text())))
        if floor := next(filter(offered.is_below, floors), None):
            way_out = "delete the video, and add --force" if self.earlier else "add --force"
            raise Poorer(
                f"The source now offers only {offered}, and what is here is {floor}, which is kept."
                f" {retry_advice(remote)}. To take the poorer one, {way_out}."
            )


def retry_advice(remote: Remote) -> str:
    if remote.warnings:
        return f"yt-dlp warned: {'. '.join(remote.warnings[-2:])}. {UPGRADE}, or try again later"
    return f"yt-dlp found nothing better. {UPGRADE}, or try again later"
