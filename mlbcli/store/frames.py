"""A clip's frames and flow, read from the chunks of its video."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Stream
from mlbcli.core.options import DEFAULT_FPS
from mlbcli.core.records import DONE, Chunk, Clip, Frames
from mlbcli.core.timeline import Sampling, Times
from mlbcli.store.files import read_checked
from mlbcli.store.frame_rows import FrameRows, sample_range
from mlbcli.store.snapshot import Snapshot
from mlbcli.video.media import chunks as codec
from mlbcli.video.media.frame_index import FrameIndex
from mlbcli.video.media.pictures import Pixels


def clip_chunks(row: Frames, stream: Stream, chunks: dict[str, Chunk]) -> list[Chunk]:
    ids = row.rgb_chunks if stream is Stream.RGB else row.flow_chunks
    if ids is None:
        raise MlbError(f'Clip "{row.clip_id}" has no flow. Run: mlb extract --fps {row.fps:g}')
    try:
        return [chunks[chunk_id] for chunk_id in ids]
    except KeyError:
        raise MlbError(f'The frames of "{row.clip_id}" are gone. Run: mlb extract') from None


def read_samples(
    root: Path, chunks: Iterable[Chunk], wanted: Iterable[int]
) -> Iterator[tuple[int, Pixels]]:
    """Each wanted sample in order: height x width x RGB, or 2 x height x width flow levels."""
    samples = np.unique(np.fromiter(wanted, np.int64))
    for chunk in chunks:
        first, stop = samples.searchsorted([chunk.first_sample, chunk.first_sample + chunk.samples])
        if first == stop:
            continue
        if (content := read_checked(root, chunk)) is None:
            raise MlbError(f"{chunk.path} is missing or damaged. Run mlb extract to repair it.")
        decode = codec.decode_pictures if chunk.stream == Stream.RGB else codec.decode_flow
        positions = (samples[first:stop] - chunk.first_sample).tolist()
        yield from zip(samples[first:stop].tolist(), decode(content, positions), strict=True)


class StoredFrames(FrameRows):
    """What `mlb extract` holds for the clips as they are now."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self._sampling = lru_cache(64)(self._load_sampling)

    def row(self, clip: Clip, fps: float) -> Frames:
        if (row := self.tried_row(clip, fps)) is None:
            raise MlbError(
                f'Clip "{clip.clip_id}" has no current frames at {fps:g} fps. '
                f"Run: mlb extract --fps {fps:g}"
            )
        if row.status != DONE:
            raise MlbError(f'Clip "{clip.clip_id}" failed in mlb extract: {row.error}')
        return row

    @cached_property
    def _rates(self) -> list[float]:
        return sorted({fps for _, fps in self.rows}, key=lambda fps: abs(fps - DEFAULT_FPS))

    def any_row(self, clip: Clip) -> Frames | None:
        """At the rate nearest to the usual one that has the clip's pictures on disk."""
        rows = (self.tried_row(clip, fps) for fps in self._rates)
        return next((row for row in rows if row and self.is_usable(row)), None)

    def _load_sampling(self, video_id: str, fps: float) -> Sampling:
        index = FrameIndex.load(self.store.frame_index_path(self.snapshot.videos[video_id]))
        return index.timeline.sampling(fps)

    def times(self, clip: Clip, row: Frames) -> Times:
        """By the clip's times, as frames may be renumbered when more of a video is fetched."""
        sampling = self._sampling(clip.video_id, row.fps)
        samples = sampling.between(clip.start_s, clip.end_s)
        if len(samples) != row.samples:
            raise MlbError(
                f'The frames of "{clip.clip_id}" no longer fit its video. Run: mlb extract --force'
            )
        return sampling.times[samples.start : samples.stop]

    def read(
        self, row: Frames, stream: Stream, places: Iterable[int] | None = None
    ) -> Iterator[Pixels]:
        """All of the clip's samples, or those at these rising, distinct places in it."""
        samples = sample_range(row, stream)
        wanted = samples if places is None else (samples[place] for place in places)
        chunks = clip_chunks(row, stream, self.chunks)
        return (pixels for _, pixels in read_samples(self.store.root, chunks, wanted))
