"""Fetching one video with yt-dlp, which reports success for several kinds of failure."""

import contextlib
import io
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import imageio_ffmpeg
from yt_dlp import YoutubeDL
from yt_dlp.networking import Request
from yt_dlp.networking.exceptions import HTTPError
from yt_dlp.utils import YoutubeDLError, remove_terminal_sequences

from mlbcli.errors import MlbError, StopStage
from mlbcli.media.frame_index import Scan
from mlbcli.media.verify import verify
from mlbcli.settings import Access, fingerprint

# The dataset's own H.264 720p60; else the best up to 720p; else whatever a plain link gives.
FORMAT = "/".join(
    (
        "bv[height=720][fps>=50][vcodec^=avc1][protocol=https]",
        "bv*[height<=720][fps>=50]",
        "bv*[height<=720][vcodec^=avc1]",
        "bv*[height<=720]",
        "bv*",
    )
)
FIRST_WAIT_S, LONGEST_WAIT_S = 1.0, 60.0
_COMPARED_BYTES = 1 << 16
_SPARE_DISK_BYTES = 200_000_000
_FINAL_ERRORS = (
    r"(?i)HTTP Error 401|private video|been removed|video unavailable|sign in"
    r"|unsupported url|format is not"
)
_OTHER_WAYS = "Use --cookies FILE or --cookies-from-browser NAME, or adopt a copy with --from DIR."


@dataclass(frozen=True)
class Fetched:
    path: Path
    format_id: str
    scan: Scan


class _Incomplete(MlbError):
    """yt-dlp finished, and the file is not the whole video."""


class _Silence:
    def debug(self, message: str) -> None:
        pass

    warning = error = debug


def _downloader(access: Access, **options: object) -> Any:
    name, _, profile = (access.browser or "").partition(":")
    settings: Any = {
        "format": FORMAT,
        "noplaylist": True,
        "extract_flat": "in_playlist",
        "logger": _Silence(),
        "noprogress": True,
        # `fetch` retries by itself: it must extract again after a 403, and check each resume.
        "retries": 0,
        "fragment_retries": access.retries,
        "skip_unavailable_fragments": False,
        "socket_timeout": 30,
        "updatetime": False,
        "ffmpeg_location": imageio_ffmpeg.get_ffmpeg_exe(),
        "proxy": None if access.use_proxy else "",
        "fixup": "never",
        "cookiefile": None if access.cookies is None else io.StringIO(access.cookies),
        "cookiesfrombrowser": (name.lower(), profile or None, None, None) if name else None,
    }
    return YoutubeDL(settings | options)


def check_access(access: Access) -> None:
    # yt-dlp prints a cookie line that it cannot read, secret and all.
    with contextlib.redirect_stderr(io.StringIO()) as complaints:
        try:
            usable = bool(len(_downloader(access).cookiejar)) and not complaints.getvalue()
        except YoutubeDLError:
            usable = False
    if access.browser and not usable:
        raise MlbError(f'No cookies could be read from "{access.browser}". Try --cookies FILE.')
    if access.cookies is not None and not usable:
        raise MlbError("The cookie file is not in Netscape format. Export it again as cookies.txt.")


def fetch(
    url: str,
    staging: Path,
    access: Access,
    on_progress: Callable[[int, int | None], None],
    wait: Callable[[float, str], None],
) -> Fetched:
    """Download into `staging`, where a later call resumes, and verify the result."""
    failures, furthest = 0, 0
    while True:
        try:
            return _attempt(url, staging, access, on_progress)
        except (YoutubeDLError, _Incomplete) as error:
            message = remove_terminal_sequences(str(error)).removeprefix("ERROR: ").strip()
        _raise_if_final(message)
        held = sum(part.stat().st_size for part in staging.glob("*.part"))
        failures, furthest = (0, held) if held > furthest else (failures + 1, furthest)
        if failures > access.retries:
            raise _giving_up(message)
        wait(min(FIRST_WAIT_S * 2 ** max(failures - 1, 0), LONGEST_WAIT_S), message)


def _raise_if_final(message: str) -> None:
    if "No space left" in message:
        raise StopStage("The disk is full. Free some space; the download will resume.")
    if re.search(r"(?i)not a bot|sign in to confirm you.re not", message):
        raise StopStage(f"YouTube wants proof that this is not a bot. {_OTHER_WAYS}")
    if gone := re.search(r"HTTP Error (404|410)", message):
        raise MlbError(f"The server has no such video ({gone[0]}). Check the link.")
    if re.search(_FINAL_ERRORS, message) and not _is_rate_limit(message):
        raise MlbError(f"The video cannot be had: {message}. {_OTHER_WAYS}")


def _is_rate_limit(message: str) -> bool:
    return bool(re.search(r"(?i)HTTP Error 429|rate.limit|try again later", message))


def _giving_up(message: str) -> MlbError:
    if _is_rate_limit(message):
        return StopStage(
            "The server is limiting our requests (HTTP 429). Wait an hour, then run mlb download "
            "again: it resumes where it stopped."
        )
    return MlbError(f"The download kept failing: {message}. Run mlb download again to resume.")


def _attempt(
    url: str, staging: Path, access: Access, on_progress: Callable[[int, int | None], None]
) -> Fetched:
    def watch(state: dict[str, Any]) -> None:
        held, total = state.get("downloaded_bytes") or 0, state.get("total_bytes")
        if (needed := (total or held) - held + _SPARE_DISK_BYTES) > shutil.disk_usage(staging).free:
            raise StopStage(
                f"The disk lacks {needed / 1e9:.1f} GB for this video. Free some space."
            )
        on_progress(held, total)

    staging.mkdir(parents=True, exist_ok=True)
    with _downloader(access, progress_hooks=[watch]) as downloader:
        info = downloader.extract_info(url, download=False)
        if "entries" in info or info.get("is_live"):
            raise MlbError(f"{url} is a playlist or a live stream. Give the link of one video.")
        # Named by source and format, so that no resume joins two different files.
        path = (
            staging
            / f"{fingerprint(url, info['format_id'])}.{re.sub('[^a-z0-9]', '', info['ext'])}"
        )
        path.unlink(missing_ok=True)  # yt-dlp would take any file at this name as finished.
        part = path.with_name(f"{path.name}.part")
        if (
            part.exists()
            and info["protocol"].startswith("http")
            and not _still_matches(downloader, info, part)
        ):
            part.unlink()
        downloader.dl(str(path), info)
    try:
        return Fetched(path, info["format_id"], _verify_whole(path, info))
    except MlbError as error:
        path.unlink(missing_ok=True)
        raise _Incomplete(str(error).replace(path.name, "the file").split(". ")[0]) from error


def _still_matches(downloader: Any, info: dict[str, Any], part: Path) -> bool:
    """Whether the server still has the bytes at both ends of a partial download."""
    size = part.stat().st_size
    with part.open("rb") as file:
        for start in {0, max(size - _COMPARED_BYTES, 0)} if size else ():
            file.seek(start)
            held = file.read(_COMPARED_BYTES)
            headers = {**info["http_headers"], "Range": f"bytes={start}-{start + len(held) - 1}"}
            try:
                with downloader.urlopen(Request(info["url"], headers=headers)) as reply:
                    if reply.read(len(held)) != held:
                        return False
            except HTTPError as error:
                if error.status != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    raise
                return False
    return True


def _verify_whole(path: Path, info: dict[str, Any]) -> Scan:
    if not path.exists():
        raise MlbError("yt-dlp wrote no file")
    if info.get("filesize") not in (None, size := path.stat().st_size):
        raise MlbError(f"{size:,} bytes arrived of {info['filesize']:,}")
    scanned = verify(path)
    if scanned.shortfall:
        raise MlbError(f"the file is incomplete: {scanned.shortfall}")
    if (duration_s := scanned.index.timeline.duration_s) < (info.get("duration") or 0) - 2:
        raise MlbError(f"{duration_s:.0f} s arrived of {info['duration']:.0f} s")
    return scanned
