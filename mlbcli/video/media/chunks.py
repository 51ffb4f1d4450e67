"""The stored form of a run of samples: H.264 for pictures, and JPEG planes for flow."""

import io
from collections.abc import Iterable
from fractions import Fraction
from itertools import islice
from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from mlbcli.video.media.pictures import H264Writer, Pixels, rgb

# Part of every chunk's fingerprint: raise it when the same input would give other pixels.
CODEC_VERSION = 1

_RATE = 25  # Nominal: a sample's time comes from the frame index.
# At 454x256 these allow 11.5 kB a picture and 12 kB a flow field, as averages over a chunk.
_PICTURE_BITS_PER_PIXEL = 0.79
_FLOW_BYTES_PER_PIXEL = 0.103
_JPEG_QUALITIES = (95, 90, 80, 60, 30)


class PictureEncoder:
    def __init__(self) -> None:
        self.buffer = io.BytesIO()
        self.file = av.open(self.buffer, "w", "mp4")
        self.writer: H264Writer | None = None
        self.count = 0

    def add(self, frame: av.VideoFrame) -> None:
        if self.writer is None:
            bits = int(frame.width * frame.height * _PICTURE_BITS_PER_PIXEL * _RATE)
            limit = {"maxrate": str(bits), "bufsize": str(bits // 4)}
            options = {"crf": "16", "preset": "veryfast"} | limit
            self.writer = H264Writer(self.file, Fraction(_RATE), Fraction(1, _RATE), options)
        self.writer.write(frame, self.count)
        self.count += 1

    def finish(self) -> bytes:
        if self.writer:
            self.writer.finish()
        self.file.close()
        return self.buffer.getvalue()


def decode_pictures(content: bytes, positions: list[int]) -> list[Pixels]:
    """RGB pictures at these rising positions."""
    wanted, reformatter = set(positions), VideoReformatter()
    with av.open(io.BytesIO(content), "r", "mp4") as file:
        file.streams.video[0].codec_context.thread_count = 1
        return [
            rgb(frame, reformatter)
            for position, frame in enumerate(islice(file.decode(video=0), positions[-1] + 1))
            if position in wanted
        ]


def encode_flow(levels: Pixels) -> bytes:
    """Pairs x height x width x 2 levels, each as one JPEG with the x plane above the y plane."""
    pairs, height, width, _ = levels.shape
    for quality in _JPEG_QUALITIES:
        options = [cv2.IMWRITE_JPEG_QUALITY, quality]
        images = [cv2.imencode(".jpg", np.vstack(cv2.split(field)), options)[1] for field in levels]
        # A JPEG's tables take 330 bytes whatever its size.
        if sum(map(len, images)) <= pairs * max(height * width * _FLOW_BYTES_PER_PIXEL, 2000):
            break
    jpegs = np.concatenate([np.empty(0, np.uint8), *images])
    ends = np.cumsum([len(image) for image in images], dtype=np.int64)
    np.savez(buffer := io.BytesIO(), jpegs=jpegs, ends=ends)
    return buffer.getvalue()


def decode_flow(content: bytes, positions: Iterable[int]) -> list[Pixels]:
    """Levels of 2 x height x width at these positions."""
    with np.load(io.BytesIO(content)) as stored:
        images = np.split(stored["jpegs"], stored["ends"])
    planes = (cast(Pixels, cv2.imdecode(images[at], cv2.IMREAD_GRAYSCALE)) for at in positions)
    return [plane.reshape(2, -1, plane.shape[1]) for plane in planes]
