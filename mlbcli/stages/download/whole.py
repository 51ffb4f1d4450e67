"""Fetching a whole file with yt-dlp, which reports success for several kinds of failure."""

import os
from pathlib import Path

from mlbcli.core.errors import MlbError
from mlbcli.core.options import fingerprint
from mlbcli.store.files import require_room
from mlbcli.video.media.fragments import WholeOnly
from mlbcli.video.media.frame_index import Scan
from mlbcli.video.media.remote import Incomplete, OnProgress, Remote
from mlbcli.video.media.verify import verify

_COMPARED_BYTES = 1 << 16
# A video may be this much shorter than its page states, as pages round their durations.
_DURATION_SLACK_S = 2


def fetch_whole(
    remote: Remote, url: str, staging: Path, on_progress: OnProgress
) -> tuple[Path, Scan]:
    def watch(held: int, total: int | None) -> None:
        require_room(staging, (total or held) - held)
        on_progress(held, total)

    # Named by source and format, so that no resume joins two different files.
    path = staging / f"{fingerprint(url, remote.format_id)}{remote.suffix}"
    path.unlink(missing_ok=True)  # yt-dlp would take any file at this name as finished.
    part = path.with_name(f"{path.name}.part")
    if part.exists() and remote.is_one_file:
        if not _still_matches(remote, part):
            part.unlink()
        elif remote.size and part.stat().st_size == remote.size:
            # With nothing left to ask for, a server answers 416, and yt-dlp does not recover.
            os.truncate(part, remote.size - 1)
    remote.download(path, watch)
    return path, verify_whole(path, remote)


def _still_matches(remote: Remote, part: Path) -> bool:
    """Whether the server still has the bytes at both ends of a partial download."""
    size = part.stat().st_size
    with part.open("rb") as file:
        for start in {0, max(size - _COMPARED_BYTES, 0)}:
            file.seek(start)
            held = file.read(_COMPARED_BYTES)
            try:
                if remote.read(start, start + len(held)) != held:
                    return False
            except WholeOnly:
                return False
    return True


def verify_whole(path: Path, remote: Remote) -> Scan:
    """A file that fails is deleted, so that the next try starts afresh."""
    try:
        return _verified(path, remote)
    except MlbError as error:
        path.unlink(missing_ok=True)
        raise Incomplete(str(error).replace(path.name, "the file").split(". ")[0]) from error


def _verified(path: Path, remote: Remote) -> Scan:
    if not path.exists():
        raise MlbError("yt-dlp wrote no file")
    listed_size, size = remote.info.get("filesize"), path.stat().st_size
    if listed_size not in (None, size):
        raise MlbError(f"{size:,} bytes arrived of {listed_size:,}")
    scanned = verify(path)
    # The right size proves that nothing was lost on the way. A server that cuts a file short may
    # well state the short size, though, so only the site's own listing excuses a cut-off file.
    if scanned.shortfall and not listed_size:
        raise MlbError(f"the file is incomplete: {scanned.shortfall}")
    if scanned.is_stopped and size not in (listed_size, remote.size):
        raise MlbError("the file is incomplete: it ends inside a frame")
    duration_s, stated_s = scanned.index.timeline.duration_s, remote.info.get("duration") or 0
    is_proven = size == listed_size or (size == remote.size and not scanned.is_stopped)
    if not is_proven and duration_s < stated_s - _DURATION_SLACK_S:
        raise MlbError(f"{duration_s:.0f} s arrived of {stated_s:.0f} s")
    return scanned
