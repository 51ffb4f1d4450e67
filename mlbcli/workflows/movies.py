"""What was found in a user's video, drawn over it or cut out of it."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from mlbcli.core.progress import Reporter
from mlbcli.core.timeline import SECOND, Span, within
from mlbcli.store.files import file_name, rewriting, shortened
from mlbcli.video.media.cut import cut_clip
from mlbcli.video.media.decode import read_video
from mlbcli.video.media.drawn import write_movie
from mlbcli.video.media.frame_index import FrameIndex
from mlbcli.video.media.lettering import banner
from mlbcli.video.media.pictures import Pixels, rgb_pictures
from mlbcli.video.media.sound import read_sound

_LARGEST_SHORT_SIDE = 1080
_SMALLEST_TEXT = 10


def add_caption(picture: Pixels, text: str, lines_a_picture: int = 18) -> None:
    size = max(len(picture) // lines_a_picture, _SMALLEST_TEXT)
    strip = banner((text,), picture.shape[1], size)[: len(picture)]
    picture[: len(strip)] = strip


def write_overlay(
    source: Path,
    index: FrameIndex,
    span: Span,
    draw: Callable[[Pixels, float], None],
    path: Path,
    reporter: Reporter,
) -> None:
    """`draw` is given each picture and its time, in order."""
    timeline = index.timeline
    numbers = timeline.whole_frames()
    numbers = numbers[within(timeline.times[numbers] / SECOND, *span)]
    if not len(numbers):
        numbers = np.array(timeline.frames_between(*span))

    def drawn() -> Iterator[tuple[float, Pixels]]:
        with (
            read_video(source, index) as video,
            reporter.progress("overlay", len(numbers), "frames") as advance,
        ):
            pictures = rgb_pictures(video, numbers, _LARGEST_SHORT_SIDE)
            for time_s, picture in zip(timeline.times[numbers] / SECOND, pictures, strict=True):
                draw(picture, time_s)
                advance(1)
                yield time_s, picture

    with rewriting(path) as draft:
        write_movie(draft, drawn(), timeline.average_fps)


def write_clips(
    source: Path,
    index: FrameIndex,
    clips: Sequence[tuple[Span, str]],
    folder: Path,
    reporter: Reporter,
) -> None:
    """Exact cuts, with sound, named by video, start and label. A damaged clip has none."""
    clips = [(span, label) for span, label in clips if not index.timeline.damage_in(*span)]
    with (
        read_video(source, index) as video,
        read_sound(source) as sound,
        reporter.progress("clips", len(clips), "clips") as advance,
    ):
        for span, label in clips:
            words = shortened(re.sub(r"\W+", "-", label), 80)
            name = f"{shortened(file_name(source.stem), 120)}_{span[0]:09.3f}_{words}.mp4"
            with rewriting(folder / name) as draft:
                cut_clip(video, sound, index.timeline.frames_between(*span), draft, reencode=False)
            advance(1)
