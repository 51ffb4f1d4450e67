"""Findings as video: drawn over it, or cut out of it."""

from pathlib import Path

import numpy as np

from mlbcli.core.progress import Reporter
from mlbcli.video.media.pictures import Pixels
from mlbcli.workflows import movies
from mlbcli.workflows.predict.findings import Findings


def write_overlay(found: Findings, path: Path, reporter: Reporter) -> None:
    assert found.index, "Keypoints have no pictures."
    rows = found.rows
    starts_s, ends_s = np.array([(row.start_s, row.end_s) for row in rows]).reshape(-1, 2).T

    def draw(picture: Pixels, time_s: float) -> None:
        if len(now := np.flatnonzero((starts_s <= time_s) & (time_s < ends_s))):
            text = ", ".join(dict.fromkeys(rows[number].summary for number in now))
            movies.add_caption(picture, f"SYNTHETIC: {text}" if found.synthetic else text)

    movies.write_overlay(found.video, found.index, found.span, draw, path, reporter)


def write_clips(found: Findings, folder: Path, reporter: Reporter) -> None:
    assert found.index, "Keypoints have no pictures."
    clips = [((row.start_s, row.end_s), " ".join(row.labels or ["clip"])) for row in found.rows]
    movies.write_clips(found.video, found.index, clips, folder, reporter)
