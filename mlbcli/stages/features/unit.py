"""One unit of work: the features of some clips that share frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mlbcli.core.devices import explaining_gpu_memory
from mlbcli.core.records import Chunk, Features, Frames
from mlbcli.core.timeline import SECOND, Times
from mlbcli.models.backbones import catalogue
from mlbcli.running import workers
from mlbcli.store.feature_files import TimedSteps, encode_features, read_features, read_times
from mlbcli.store.files import Writer, read_checked
from mlbcli.store.frames import read_samples
from mlbcli.video.media.pictures import Pixels

if TYPE_CHECKING:
    from mlbcli.models.backbones.base import Steps

# Overlapping clips share a unit up to this span, which bounds the work that a kill loses.
UNIT_SAMPLES = 12_000


@dataclass(frozen=True)
class Member:
    """A clip's row, its samples and their times."""

    row: Features
    samples: range
    times: Times

    def timed(self, steps: "Steps") -> TimedSteps:
        return steps.features, np.interp(steps.positions, self.samples, self.times) / SECOND

    def stored_steps(self, root: Path) -> "Steps | None":
        """Those of a finished clip, unless its file is damaged."""
        from mlbcli.models.backbones.base import Steps

        if read_checked(root, self.row) is None:
            return None
        times = read_times(path := root / self.row.path) * SECOND
        return Steps(read_features(path), np.interp(times, self.times, self.samples))


@dataclass(frozen=True)
class FeatureUnit:
    """Clips of one video that overlap, and their chunks by first sample."""

    writer: Writer
    network: catalogue.Network
    tail_samples: int
    clips: list[Member]
    chunks: dict[int, Chunk]
    # Finished clips with some of the same frames, whose steps need not be computed again.
    finished: Sequence[Member] = ()

    @property
    def weight(self) -> float:
        return len(self.clips)

    def can_share(self, frames: Frames, chunks: list[Chunk]) -> bool:
        reach = max(chunk.first_sample + chunk.samples for chunk in self.chunks.values())
        # Clips that were extracted under different annotations may be chunked differently.
        agree = all(self.chunks.get(c.first_sample) == c for c in chunks if c.first_sample < reach)
        return (
            self.chunks.get(chunks[0].first_sample) == chunks[0]
            and agree
            and frames.first_sample + frames.samples - self.clips[0].samples.start <= UNIT_SAMPLES
        )

    def failed(self, error: str) -> list[Features]:
        return [replace(clip.row, error=error) for clip in self.clips]

    @explaining_gpu_memory()
    def run(self) -> list[Features]:
        backbone = self.network.get()
        stored = ((clip.samples, clip.stored_steps(self.writer.root)) for clip in self.finished)
        known = [(samples, steps) for samples, steps in stored if steps]
        encoded = backbone.encode([clip.samples for clip in self.clips], self._read, known)
        rows = []
        for clip, steps in zip(self.clips, encoded, strict=True):
            if not np.isfinite(steps.features).all():
                error = "The network's output is not finite. Check the weights."
                rows.append(replace(clip.row, error=error))
                continue
            tail = None
            if clip.row.has_tail:
                last_samples = clip.samples[-self.tail_samples :]
                tail = clip.timed(*backbone.encode([last_samples], self._read))
            row = replace(clip.row, steps=len(steps.features))
            rows.append(self.writer.write(row, encode_features(clip.timed(steps), tail)))
        return rows

    def _read(self, samples: Iterable[int]) -> Iterator[tuple[int, Pixels]]:
        for sample in read_samples(self.writer.root, self.chunks.values(), samples):
            workers.checkpoint()
            yield sample
