"""Findings as video: drawn over it, or cut out of it."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mlbcli.core.progress import Reporter
from mlbcli.core.timeline import SECOND, within
from mlbcli.store.files import file_name, rewriting, shortened
from mlbcli.video.media.cut import cut_clip
from mlbcli.video.media.decode import read_video
from mlbcli.video.media.drawn import write_movie
from mlbcli.video.media.frame_index import FrameIndex
from mlbcli.video.media.lettering import banner
from mlbcli.video.media.pictures import Pixels, rgb_pictures
from mlbcli.video.media.sound import read_sound
from mlbcli.workflows.predict.findings import Findings

_LARGEST_SHORT_SIDE = 1080
_SMALLEST_TEXT = 10


def write_overlay(found: Findings, path: Path, reporter: Reporter) -> None:
    assert found.index, "Keypoints have no pictures."
    timeline, rows = found.index.timeline, found.rows
    numbers = timeline.whole_frames()
    numbers = numbers[within(timeline.times[numbers] / SECOND, *found.span)]
    if not len(numbers):
        numbers = np.array(timeline.frames_between(*found.span))
    starts_s, ends_s = np.array([(row.start_s, row.end_s) for row in rows]).reshape(-1, 2).T

    def drawn(index: FrameIndex) -> Iterator[tuple[float, Pixels]]:
        with (
            read_video(found.video, index) as video,
            reporter.progress("overlay", len(numbers), "frames") as advance,
        ):
            pictures = rgb_pictures(video, numbers, _LARGEST_SHORT_SIDE)
            for time_s, picture in zip(timeline.times[numbers] / SECOND, pictures, strict=True):
                if len(now := np.flatnonzero((starts_s <= time_s) & (time_s < ends_s))):
                    text = ", ".join(dict.fromkeys(rows[number].summary for number in now))
                    text = f"SYNTHETIC: {text}" if found.synthetic else text
                    size = max(len(picture) // 18, _SMALLEST_TEXT)
                    strip = banner((text,), picture.shape[1], size)[: len(picture)]
                    picture[: len(strip)] = strip
                advance(1)
                yield time_s, picture

    with rewriting(path) as draft:
        write_movie(draft, drawn(found.index), timeline.average_fps)


def write_clips(found: Findings, folder: Path, reporter: Reporter) -> None:
    """Exact cuts, with sound, named by video, start and labels. A damaged row has none."""
    assert found.index, "Keypoints have no pictures."
    timeline = found.index.timeline
    rows = [row for row in found.rows if not timeline.damage_in(row.start_s, row.end_s)]
    with (
        read_video(found.video, found.index) as video,
        read_sound(found.video) as sound,
        reporter.progress("clips", len(rows), "clips") as advance,
    ):
        for row in rows:
            labels = shortened(re.sub(r"\W+", "-", " ".join(row.labels or ["clip"])), 80)
            name = f"{shortened(file_name(found.video.stem), 120)}_{row.start_s:09.3f}_{labels}.mp4"
            frames = timeline.frames_between(row.start_s, row.end_s)
            with rewriting(folder / name) as draft:
                cut_clip(video, sound, frames, draft, reencode=False)
            advance(1)
