"""Where a video comes from, and how much of it is here. None of this opens it."""

from pathlib import Path

from mlbcli.annotations.video_ids import is_url, source_of
from mlbcli.core.records import Clip, Video
from mlbcli.core.timeline import lies_in


def own_file(root: Path, video: Video) -> Path | None:
    """A user's file that this video is known by."""
    if video.adopted and video.path and (root / video.path).exists():
        return root / video.path
    source = source_of(video.video_id, video.source)
    return root / source if source and not is_url(source) else None


def link_to_fetch(root: Path, video: Video) -> str | None:
    return None if own_file(root, video) else source_of(video.video_id, video.source)


def is_fetched(video: Video, clip: Clip) -> bool:
    """False only if the video is held in parts, and they lack some of the clip."""
    return video.fetched_s is None or lies_in(video.fetched_s, clip.start_s, clip.end_s)
