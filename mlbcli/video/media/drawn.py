"""Videos and pictures that mlb draws for people to look at."""

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from mlbcli.core.errors import MlbError
from mlbcli.video.media.container import open_video
from mlbcli.video.media.pictures import H264Writer, Pixels

_MARK = "Drawn by mlb"
_TICKS_PER_S = 120_000


def check_replaceable(path: Path, suffixes: tuple[str, ...] = (".mp4",)) -> None:
    """Only a video or picture that mlb itself drew may be replaced."""
    if path.suffix.lower() not in suffixes:
        raise MlbError(f"{path} must end in {' or '.join(suffixes)}.")
    if path.exists() and path.stat().st_size and not _has_our_mark(path):
        raise MlbError(f"{path} exists, and mlb did not draw it. Choose another name.")


def _has_our_mark(path: Path) -> bool:
    with suppress(MlbError, OSError):
        if path.suffix.lower() == ".mp4":
            with open_video(path) as (file, _):
                return file.metadata.get("comment") == _MARK
        with Image.open(path) as image:
            return image.getexif().get(Base.Software) == _MARK
    return False


def write_picture(path: Path, picture: Pixels, suffix: str) -> None:
    (notes := Image.Exif())[Base.Software] = _MARK
    Image.fromarray(picture).save(path, Image.registered_extensions()[suffix], exif=notes)


def write_movie(path: Path, pictures: Iterable[tuple[float, Pixels]], fps: float) -> None:
    """RGB pictures of one size, each with its time. The first is shown at zero."""
    first_s = None
    with av.open(str(path.absolute()), "w", "mp4") as file:
        file.metadata["comment"] = _MARK
        rate, tick = Fraction(fps).limit_denominator(1001), Fraction(1, _TICKS_PER_S)
        writer = H264Writer(file, rate, tick, {"crf": "20", "preset": "veryfast"})
        writer.stream.codec_context.thread_count = 0
        for time_s, picture in pictures:
            first_s = time_s if first_s is None else first_s
            even = picture[: len(picture) // 2 * 2, : picture.shape[1] // 2 * 2]
            writer.write_rgb(np.ascontiguousarray(even), round((time_s - first_s) * _TICKS_PER_S))
        writer.finish()
