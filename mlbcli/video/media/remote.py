"""One video on a server, as yt-dlp finds it. Every request has yt-dlp's cookies and proxies."""

import contextlib
import io
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import imageio_ffmpeg
from yt_dlp import YoutubeDL
from yt_dlp.networking import Request
from yt_dlp.networking.exceptions import HTTPError
from yt_dlp.utils import YoutubeDLError, parse_http_range

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Access
from mlbcli.video.media.fragments import WholeOnly
from mlbcli.video.media.refusals import plain

# The dataset's own H.264 720p60; else the best up to 720p; else whatever a plain link gives.
FORMATS = (
    "bv[height=720][fps>=50][vcodec^=avc1][protocol=https]",
    "bv*[height<=720][fps>=50]",
    "bv*[height<=720][vcodec^=avc1]",
    "bv*[height<=720]",
    "bv*",
)
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 10, 1 << 18

# Takes the bytes held and, if it is known, the total.
OnProgress = Callable[[int, int | None], None]
# Takes the seconds to wait and the reason.
Wait = Callable[[float, str], None]


class Incomplete(YoutubeDLError):  # type: ignore[misc]
    """The server answered, but not with all that was asked for. Another try may do better."""


class _Log:
    def __init__(self) -> None:
        self.warnings: dict[str, None] = {}

    def warning(self, message: str) -> None:
        if "generic information extractor" not in message:  # It says so for every plain link.
            self.warnings[plain(message)] = None

    def debug(self, message: str) -> None:
        pass

    error = debug


def _downloader(access: Access, log: _Log, formats: tuple[str, ...] = FORMATS) -> Any:
    name, _, profile = (access.browser or "").partition(":")
    settings: Any = {
        "format": "/".join(formats),
        "noplaylist": True,
        "extract_flat": "in_playlist",
        "logger": log,
        "noprogress": True,
        # Retries are ours: each must extract again after a 403, and check what it resumes.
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
    return YoutubeDL(settings)


def check_access(access: Access) -> None:
    # yt-dlp prints a cookie line that it cannot read, secret and all.
    with contextlib.redirect_stderr(io.StringIO()) as complaints:
        try:
            usable = bool(len(_downloader(access, _Log()).cookiejar)) and not complaints.getvalue()
        except YoutubeDLError:
            usable = False
    if access.browser and not usable:
        raise MlbError(f'No cookies could be read from "{access.browser}". Try --cookies FILE.')
    if access.cookies is not None and not usable:
        raise MlbError("The cookie file is not in Netscape format. Export it again as cookies.txt.")


@dataclass
class Remote:
    downloader: Any
    info: dict[str, Any]
    warnings: list[str]
    # The file's length, once a reply has stated it.
    size: int | None = None

    @property
    def format_id(self) -> str:
        return str(self.info["format_id"])

    @property
    def suffix(self) -> str:
        return f".{re.sub('[^a-z0-9]', '', self.info['ext'])}"

    @property
    def is_one_file(self) -> bool:
        """As against a stream of many, such as HLS."""
        return self.info["protocol"] in ("http", "https")

    def read(self, start: int, stop: int) -> bytes:
        return b"".join(self.blocks(start, stop))

    def blocks(self, start: int, stop: int) -> Iterator[bytes]:
        """These bytes, as far as the file goes. No request is larger than the site likes."""
        most = self.info.get("downloader_options", {}).get("http_chunk_size") or stop
        while start < min(stop, self.size or stop):
            for block in self._request(start, min(stop, start + most)):
                start += len(block)
                yield block

    def _request(self, start: int, stop: int) -> Iterator[bytes]:
        headers = {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        request = Request(self.info["url"], headers=self.info["http_headers"] | headers)
        try:
            reply = self.downloader.urlopen(request)
        except HTTPError as error:
            if error.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise WholeOnly("the server refuses a range of the file") from error
            raise
        with reply:
            first, last, size = parse_http_range(reply.headers.get("Content-Range"))
            if first != start or last is None or not start <= last < stop or size is None:
                raise WholeOnly("the server gives no ranges of the file")
            if self.size not in (None, size):
                raise Incomplete("the file changed on the server")
            self.size, left = size, last + 1 - start
            # A break loses the block that was being read, so the first blocks are small.
            wanted = _SMALLEST_BLOCK
            while left and (block := reply.read(min(left, wanted))):
                left, wanted = left - len(block), min(2 * wanted, _LARGEST_BLOCK)
                yield block
        if left:
            raise Incomplete(f"the connection closed {left:,} bytes early")

    def download(self, path: Path, on_progress: OnProgress) -> None:
        """All of it, by yt-dlp's own downloader, which resumes `path` with `.part` added."""

        def watch(state: dict[str, Any]) -> None:
            total = state.get("total_bytes")
            # At the end, yt-dlp gives what arrived as the total.
            if total and self.is_one_file and state["status"] == "downloading":
                self.size = total
            on_progress(state.get("downloaded_bytes") or 0, total)

        self.downloader.add_progress_hook(watch)
        self.downloader.dl(str(path), self.info)


@contextlib.contextmanager
def connect(url: str, access: Access, format_id: str | None, wait: Wait) -> Iterator[Remote]:
    """Chooses the format with this id if the source still has it."""
    is_quotable = re.fullmatch(r"[\w.-]+", format_id or "")
    formats = (f"b*[format_id='{format_id}']", *FORMATS) if is_quotable else FORMATS
    with _downloader(access, log := _Log(), formats) as downloader:
        info = downloader.extract_info(url, download=False)
        if "entries" in info or info.get("is_live"):
            raise MlbError(f"{url} is a playlist or a live stream. Give the link of one video.")
        # Until then, YouTube answers the link with 403.
        if (early_s := (info.pop("available_at", None) or 0) - time.time()) > 0:
            wait(early_s, "the site makes its link wait")
        yield Remote(downloader, info, list(log.warnings))
