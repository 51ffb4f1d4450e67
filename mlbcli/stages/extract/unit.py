"""One unit of extraction: decode some chunks of a video, and store their pictures and flow."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mlbcli.core.devices import resolve_device
from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.records import Chunk
from mlbcli.core.timeline import Sampling
from mlbcli.running import workers
from mlbcli.store.files import Writer
from mlbcli.store.source import Source, sampled
from mlbcli.video.media.chunks import PictureEncoder, encode_flow
from mlbcli.video.media.decode import VideoReader, read_video
from mlbcli.video.media.pictures import Pixels, Scaler, gray

FlowSolver = Callable[[Pixels], Pixels]

_PAIRS_BETWEEN_CHECKPOINTS = 32


@dataclass(frozen=True)
class Piece:
    """A range of samples, with the row to fill for each stream that it lacks."""

    samples: range
    rgb: Chunk | None
    flow: Chunk | None

    def failed(self, error: str) -> list[Chunk]:
        return [replace(row, error=error) for row in (self.rgb, self.flow) if row]


@dataclass(frozen=True)
class OwnFlow:
    """Solves in the worker's own process."""

    device: str
    threads: int

    def __call__(self, frames: Pixels) -> Pixels:
        from mlbcli.video.flow.tvl1 import tvl1_levels

        device, solved = resolve_device(self.device), []
        step = _PAIRS_BETWEEN_CHECKPOINTS * self.threads if device == "cpu" else len(frames)
        for first in range(0, len(frames) - 1, step):
            workers.checkpoint()
            solved.append(tvl1_levels(frames[first : first + step + 1], device, self.threads))
        return np.concatenate(solved)


@dataclass(frozen=True)
class ExtractUnit:
    writer: Writer
    source: Source
    fps: float
    size: int
    pieces: list[Piece]
    solver: FlowSolver

    @property
    def weight(self) -> float:
        return sum(len(piece.samples) for piece in self.pieces)

    def failed(self, error: str) -> list[Chunk]:
        return [row for piece in self.pieces for row in piece.failed(error)]

    def run(self) -> list[Chunk]:
        cv2.setNumThreads(1)
        try:
            return self._extract(self.pieces)
        except StopStage:
            raise
        except MlbError as error:
            if len(self.pieces) == 1:
                return self.failed(str(error))
        # Damage in one chunk must not fail the others.
        return [row for piece in self.pieces for row in replace(self, pieces=[piece]).run()]

    def _extract(self, pieces: list[Piece]) -> list[Chunk]:
        index, sampling = sampled(self.source, self.fps)
        with read_video(self.source.path, index) as video:
            encoded, grays = self._decode(video, sampling, pieces)
        # One call for all pieces, as a GPU needs large batches. Pairs that span a gap are unused.
        place = {sample: position for position, sample in enumerate(grays)}
        if len(grays) > 1:
            levels = self.solver(np.stack(list(grays.values())))
        else:
            levels = np.empty((0, 1, 1, 2), np.uint8)
        for piece in pieces:
            if piece.flow:
                first = place[piece.samples.start]
                encoded[piece.flow] = encode_flow(levels[first : first + piece.flow.samples])
        # Only now is anything written, so that a failure replaces no good file.
        return [self.writer.write(row, content) for row, content in encoded.items()]

    def _decode(
        self, video: VideoReader, sampling: Sampling, pieces: list[Piece]
    ) -> tuple[dict[Chunk, bytes], dict[int, Pixels]]:
        """Encode the pictures, and keep the grey frames that flow needs, by sample."""
        pictured = {sample: piece for piece in pieces if piece.rgb for sample in piece.samples}
        flowing = {
            sample
            for piece in pieces
            if piece.flow
            for sample in range(piece.samples.start, piece.samples.start + piece.flow.samples + 1)
        }
        samples = sorted(flowing.union(pictured))
        scale, encoder = Scaler(video.stream, self.size), PictureEncoder()
        encoded, grays = {}, {}
        for sample, frame in zip(samples, video.frames(sampling.frames[samples]), strict=True):
            workers.checkpoint()
            scaled = scale(frame)
            if sample in flowing:
                grays[sample] = gray(scaled)
            if (piece := pictured.get(sample)) and piece.rgb:
                encoder.add(scaled)
                if sample == piece.samples[-1]:
                    encoded[piece.rgb] = encoder.finish()
                    encoder = PictureEncoder()
        return encoded, grays
