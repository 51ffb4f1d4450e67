"""What a clip's outputs were made from. An output is stale once its clip's origin differs."""

from pathlib import Path

from mlbcli.records import Clip, Video
from mlbcli.settings import fingerprint
from mlbcli.store.files import content_fingerprint


def origin(clip: Clip, video: Video | None) -> str:
    """Imported features come from no video of ours, so they pass None."""
    return fingerprint(clip.video_id, clip.start_s, clip.end_s, video and video.fingerprint)


def video_is_unchanged(root: Path, video: Video) -> bool:
    path = root / (video.path or "")
    return path.is_file() and content_fingerprint(path) == video.fingerprint
