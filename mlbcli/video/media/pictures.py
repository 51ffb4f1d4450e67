"""Decoded frames as a viewer sees them: upright, with square pixels, in 8-bit 4:2:0 SDR."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import cast

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import (
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)
from av.video.stream import VideoStream
from numpy.typing import NDArray

from mlbcli.core.timeline import Times
from mlbcli.video.media.container import fraction
from mlbcli.video.media.decode import VideoReader
from mlbcli.video.media.tone_map import is_hdr, tone_mapped

Pixels = NDArray[np.uint8]
# With (a, b, c, d), the pixel at (x, y) is shown at (ax + cy, bx + dy).
_Matrix = tuple[int, int, int, int]

_RGB_MATRIX, _BT709_MATRIX, BT601_MATRIX = 0, 1, 6  # FFmpeg's AVColorSpace
# FFmpeg's quick conversion to RGB is darker by a level on average.
_EXACT = Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_VIDEO_TO_FULL_RANGE = ((np.arange(256) - 16) * (255 / 219)).round().clip(0, 255).astype(np.uint8)


class Scaler:
    """With no `short_side`, frames keep their height."""

    def __init__(self, stream: VideoStream, short_side: int | None) -> None:
        height = stream.codec_context.height
        width = stream.codec_context.width * (fraction(stream.sample_aspect_ratio) or 1)
        scale = Fraction(short_side) / min(width, height) if short_side else 1
        self.size = [max(2, int(side * scale / 2) * 2) for side in (width, height)]
        self.reformatter, self.hdr_reformatter = VideoReformatter(), VideoReformatter()
        self.mirror: _Matrix | None = None
        self.has_seen_frame = False

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        if not self.has_seen_frame:
            # PyAV ties a frame into a cycle with its side data, which delays freeing it.
            self.mirror, self.has_seen_frame = _mirror(frame), True
        is_shrinking = self.size[1] < frame.height
        method = Interpolation.AREA if is_shrinking else Interpolation.BICUBIC
        scaled = self._from_hdr(frame, method) if is_hdr(frame) else self._from_sdr(frame, method)
        if self.mirror:
            return _rearranged(scaled, partial(_mirrored, self.mirror))
        if turns := round(frame.rotation / 90) % 4:
            return _rearranged(scaled, partial(np.rot90, k=turns))
        return scaled

    def _from_sdr(self, frame: av.VideoFrame, method: Interpolation) -> av.VideoFrame:
        is_rgb = frame.format.is_rgb or frame.colorspace == _RGB_MATRIX
        is_full_range = frame.color_range == ColorRange.JPEG
        scaled = self.reformatter.reformat(
            frame,
            width=self.size[0],
            height=self.size[1],
            format="yuv420p",
            interpolation=method,
            dst_colorspace=Colorspace.ITU601 if is_rgb else None,
            src_color_range=ColorRange.JPEG if is_full_range else None,
            dst_color_range=ColorRange.MPEG if is_full_range else None,
            threads=1,
        )
        scaled.colorspace = BT601_MATRIX if is_rgb else frame.colorspace
        scaled.color_primaries, scaled.color_trc = frame.color_primaries, frame.color_trc
        return scaled

    def _from_hdr(self, frame: av.VideoFrame, method: Interpolation) -> av.VideoFrame:
        """Scaling comes first, as tone mapping costs by the pixel."""
        signal = self.hdr_reformatter.reformat(
            frame,
            width=self.size[0],
            height=self.size[1],
            format="rgb48le",
            interpolation=method | _EXACT,
            threads=1,
        )
        levels = cast(NDArray[np.uint16], signal.to_ndarray())
        picture = tone_mapped(levels, frame.color_trc, frame.color_primaries)
        scaled = self.reformatter.reformat(
            av.VideoFrame.from_ndarray(picture, "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        scaled.colorspace = _BT709_MATRIX
        scaled.color_primaries, scaled.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        return scaled


def corrections(frame: av.VideoFrame) -> tuple[str, ...]:
    """What `Scaler` does to this frame's video that mlb 0.2 and earlier did not."""
    needs = {"mirrored": _mirror(frame), "tone-mapped": is_hdr(frame)}
    return tuple(name for name, is_needed in needs.items() if is_needed)


def _mirror(frame: av.VideoFrame) -> _Matrix | None:
    """The frame's display matrix, if that is more than a rotation."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return None
    a, b, _, c, d = np.frombuffer(cast(bytes, matrix), np.int32)[:5].tolist()
    return (a, b, c, d) if a * d < b * c else None


def _mirrored(matrix: _Matrix, plane: Pixels) -> Pixels:
    a, b, c, d = matrix
    plane, across, down = (plane.T, c, b) if abs(b) > abs(a) else (plane, a, d)
    return plane[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]


def _rearranged(frame: av.VideoFrame, move: Callable[[Pixels], Pixels]) -> av.VideoFrame:
    planes = [move(plane) for plane in _planes(frame)]
    packed = np.concatenate([plane.ravel() for plane in planes])
    moved = av.VideoFrame.from_ndarray(packed.reshape(-1, planes[0].shape[1]), "yuv420p")
    moved.colorspace = frame.colorspace
    moved.color_primaries, moved.color_trc = frame.color_primaries, frame.color_trc
    return moved


def _planes(frame: av.VideoFrame) -> list[Pixels]:
    return [
        np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def rgb(scaled: av.VideoFrame, reformatter: VideoReformatter) -> Pixels:
    exact = Interpolation.BILINEAR | _EXACT
    converted = reformatter.reformat(scaled, format="rgb24", interpolation=exact, threads=1)
    return cast(Pixels, converted.to_ndarray())


def rgb_pictures(video: VideoReader, numbers: Times, most_short_side: int) -> Iterator[Pixels]:
    """These frames of a video, shrunk if their short side is longer."""
    decoder = video.stream.codec_context
    is_larger = min(decoder.width, decoder.height) > most_short_side
    scale = Scaler(video.stream, most_short_side if is_larger else None)
    reformatter = VideoReformatter()
    return (np.ascontiguousarray(rgb(scale(frame), reformatter)) for frame in video.frames(numbers))


def resized(picture: Pixels, height: int) -> Pixels:
    """Always a new array."""
    smoothing = cv2.INTER_AREA if height < len(picture) else cv2.INTER_CUBIC
    size = max(1, round(picture.shape[1] * height / len(picture))), height
    return cast(Pixels, cv2.resize(picture, size, interpolation=smoothing))


def gray(scaled: av.VideoFrame) -> Pixels:
    return cast(Pixels, cv2.LUT(_planes(scaled)[0], _VIDEO_TO_FULL_RANGE))


class H264Writer:
    """Encodes scaled frames with their colour tags, which PyAV would otherwise drop."""

    def __init__(
        self, file: OutputContainer, rate: Fraction, time_base: Fraction, options: dict[str, str]
    ) -> None:
        self.file, self.time_base = file, time_base
        # This and one thread make the bytes the same in every run; callers run many writers.
        repeatable = {"x264-params": "cpu-independent=1"}
        self.stream = file.add_stream("libx264", rate, options | repeatable)
        self.stream.time_base = self.stream.codec_context.time_base = time_base
        self.stream.codec_context.thread_count = 1
        self.reformatter = VideoReformatter()

    def write_rgb(self, picture: Pixels, stamp: int) -> None:
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        threads = self.stream.codec_context.thread_count
        frame = self.reformatter.reformat(frame, format="yuv420p", threads=threads)
        frame.colorspace = BT601_MATRIX
        self.write(frame, stamp)

    def write(self, frame: av.VideoFrame, stamp: int) -> None:
        encoder = self.stream.codec_context
        if not encoder.is_open:
            encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "yuv420p"
            encoder.colorspace, encoder.color_range = frame.colorspace, ColorRange.MPEG
            encoder.color_primaries, encoder.color_trc = frame.color_primaries, frame.color_trc
        frame.pts, frame.time_base = stamp, self.time_base
        frame.pict_type = av.video.frame.PictureType.NONE  # Else the source's types are forced.
        self.file.mux(self.stream.encode(frame))

    def finish(self) -> None:
        self.file.mux(self.stream.encode(None))
