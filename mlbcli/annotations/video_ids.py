"""A video's name and source, from however an annotation names it."""

import re
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import parse_qs, unquote, urlsplit

from mlbcli.core.errors import MlbError

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .3gp .mkv .webm .ts .mts .m2ts .mpg .mpeg .avi .flv .wmv .mxf .ogv .gif".split()  # noqa: SIM905
)

SAVANT_LINK = "https://baseballsavant.mlb.com/sporty-videos?playId="
_YOUTUBE_ID = r"[A-Za-z0-9_-]{11}"
_YOUTUBE_LINK = r"(?i)(https?://)?([a-z]+\.)?(youtube\.com|youtu\.be|youtube-nocookie\.com)/"


def youtube_url(video_id: str) -> str:
    return f"https://www.youtube.com/watch?v={video_id}"


def is_link_of(video_id: str, source: str) -> bool:
    """Whether the link is made from this id, which then names one video in all the world."""
    return source in (youtube_url(video_id), SAVANT_LINK + video_id)


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def file_id(name: str) -> str:
    """`ID.mp4`, `ID.mkv.mp4` and yt-dlp's `Title [ID].mp4` all give ID."""
    path = PurePosixPath(name)
    while path.suffix.lower() in VIDEO_SUFFIXES:
        path = PurePosixPath(path.stem)
    titled = re.search(rf"\[({_YOUTUBE_ID})\]$", path.name)
    return titled[1] if titled else path.name


def ids_in_name(name: str) -> set[str]:
    """The ids that a video file may be named for: its own, and one in brackets at its end."""
    if PurePosixPath(name).suffix.lower() not in VIDEO_SUFFIXES:
        return set()
    own = file_id(name)
    brackets = [at for at, character in enumerate(own) if character == "[" and own[-1] == "]"]
    return {own, *(own[at + 1 : -1] for at in brackets)}


def locate(reference: str, folder: Path) -> tuple[str, str | None]:
    """The name and source of a link, a file path (relative to `folder`) or a bare name."""
    if re.match(_YOUTUBE_LINK, reference):
        link = urlsplit(reference if is_url(reference) else f"https://{reference}")
        video_id = parse_qs(link.query).get("v", [PurePosixPath(link.path).name])[0]
        if not re.fullmatch(_YOUTUBE_ID, video_id):
            raise MlbError(f'"{reference}" does not name one YouTube video. Use its watch link.')
        return video_id, youtube_url(video_id)
    if is_url(reference):
        link = urlsplit(reference)
        if play_ids := parse_qs(link.query).get("playId"):  # Savant has one page for all clips.
            return play_ids[0], reference
        name = unquote(PurePosixPath(link.path).name)
        is_video = PurePosixPath(name).suffix.lower() in VIDEO_SUFFIXES
        return file_id(name) if is_video else PurePosixPath(name).stem, reference
    if "://" in reference:
        raise MlbError(f'"{reference}" is not an http or https link, a file or a video id.')
    path = PureWindowsPath(reference)  # It reads both kinds of separator.
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return file_id(path.name), str((folder / Path(path.as_posix()).expanduser()).absolute())
    return reference, None


def source_of(video_id: str, stated_source: str | None) -> str | None:
    """A bare name that no annotation gives a link for is a YouTube id, if it has that form."""
    return stated_source or (youtube_url(video_id) if re.fullmatch(_YOUTUBE_ID, video_id) else None)
