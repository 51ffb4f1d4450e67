"""The checks that a file must pass to count as a video."""

from pathlib import Path

import numpy as np

from mlbcli.video.media.decode import read_video
from mlbcli.video.media.frame_index import Scan, scan


def verify(path: Path) -> Scan:
    """Read every packet, and decode the first and last whole frames."""
    scanned = scan(path)
    with read_video(path, scanned.index) as video:
        for number in (0, len(scanned.index.stamps) - 1):
            next(video.frames(np.array([number])))
    return scanned
