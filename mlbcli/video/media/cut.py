"""One clip as an MP4 that is exact at both ends."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.video.media import stream_copy
from mlbcli.video.media.clip_file import TICK, TIMESCALE, ClipFile
from mlbcli.video.media.decode import VideoReader
from mlbcli.video.media.pictures import H264Writer, Scaler
from mlbcli.video.media.sound import Sound

# This preset takes about as long as decoding does, and has no B-frames for a reader to reorder.
ENCODING = {"preset": "ultrafast", "crf": "18"}


def cut_clip(
    video: VideoReader, sound: Sound | None, frames: range, target: Path, reencode: bool
) -> bool:
    """Write these frames and no others. Gives whether they were re-encoded."""
    with _cutting(video, sound, frames, target) as clip:
        if not reencode and stream_copy.remux(clip):
            return False
        _reencode(clip)
        return True


def copy_clip(video: VideoReader, sound: Sound | None, frames: range, target: Path) -> bool:
    """Write these frames without loss, with an edit list. Gives whether that could be done."""
    with _cutting(video, sound, frames, target) as clip:
        return stream_copy.copy(clip)


@contextmanager
def _cutting(
    video: VideoReader, sound: Sound | None, frames: range, target: Path
) -> Iterator[ClipFile]:
    """FFmpeg's errors fail this clip alone, unless the disk is at fault."""
    try:
        yield ClipFile.of(video, sound, frames, target)
    except av.FFmpegError as error:
        # FFmpeg often returns -1 for any failure, and that is also the code of EPERM.
        if isinstance(error, OSError) and error.errno != errno.EPERM:
            raise
        raise MlbError(
            f"FFmpeg cannot cut this part of {Path(video.file.name).name} ({error.strerror}). "
            "Convert the video: ffmpeg -i FILE -crf 16 NEW.mp4"
        ) from error


def _reencode(clip: ClipFile) -> None:
    frames = clip.video.frames(np.array(clip.frames))
    # A stream may change its size, so the clip's is known only once it has begun to decode.
    first = next(frames)
    scale = Scaler(clip.video.stream, None)
    rate = Fraction(len(clip.ticks) * TIMESCALE, clip.duration).limit_denominator(1001)
    durations = np.diff(clip.ticks, append=clip.duration)
    with clip.writing() as file:
        writer = H264Writer(file, rate, TICK, ENCODING)
        with clip.adding_sound(file, prefer_copy=False):
            timed = zip(chain([first], frames), clip.ticks, durations, strict=True)
            for frame, tick, duration in timed:
                picture = scale(frame)
                picture.duration = int(duration)
                writer.write(picture, int(tick))
            writer.finish()
