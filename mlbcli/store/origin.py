"""What a clip's outputs were made from. An output is stale once its clip's origin differs."""

from dataclasses import replace
from pathlib import Path

from mlbcli.core.options import fingerprint
from mlbcli.core.records import FAILED, Clip, Video
from mlbcli.store.files import content_fingerprint
from mlbcli.store.layout import Store
from mlbcli.video.media.parts import Parts


def origin(clip: Clip, video: Video | None) -> str:
    """Imported features come from no video of ours, so they pass None."""
    return fingerprint(clip.video_id, clip.start_s, clip.end_s, video and video.fingerprint)


def video_is_unchanged(root: Path, video: Video) -> bool:
    path = root / (video.path or "")
    if video.parts is not None:
        return set(video.parts) <= set(Parts(path).held())
    return path.is_file() and content_fingerprint(path) == video.file_fingerprint


def identified(found: Video, before: Video) -> Video:
    """A newly verified row with its fingerprint, which is the earlier one if the video is the same.

    Whole files are compared by content. Parts can be compared only by their header.
    """
    if found.parts is None and before.parts is None:
        is_same = found.file_fingerprint == before.file_fingerprint
    else:
        is_same = found.header_fingerprint == before.header_fingerprint
    own = found.file_fingerprint or found.header_fingerprint
    return replace(found, fingerprint=before.fingerprint if is_same else own)


def current_videos(store: Store) -> dict[str, Video]:
    """The videos manifest, except that a replaced file shows its new content as unverified.

    Its outputs are then stale at once. A deleted video leaves its outputs current.
    """
    videos = store.videos.read()
    for video_id, video in videos.items():
        path = store.root / (video.path or "")
        if path.is_file() and (digest := content_fingerprint(path)) != video.file_fingerprint:
            error = f"{video.path} has changed since it was verified. Run: mlb download"
            videos[video_id] = replace(video, status=FAILED, error=error, fingerprint=digest)
    return videos
