"""The checks that a file must pass to count as a video."""

from pathlib import Path

from mlbcli.video.media.decode import read_video
from mlbcli.video.media.frame_index import Scan, scan


def verify(path: Path) -> Scan:
    """Read every packet, and decode the first and last whole frames."""
    scanned = scan(path)
    with read_video(path, scanned.index) as video:
        video.check_ends()
    return scanned
