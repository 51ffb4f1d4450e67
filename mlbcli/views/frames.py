"""A clip's frames and flow, read from the chunks of its video."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from mlbcli.errors import MlbError
from mlbcli.media import chunks as codec
from mlbcli.media.pictures import Pixels
from mlbcli.records import Chunk, Frames
from mlbcli.settings import Stream
from mlbcli.store.files import read_checked


def chunk_ids(row: Frames, stream: Stream) -> tuple[str, ...]:
    ids = row.rgb_chunks if stream is Stream.RGB else row.flow_chunks
    if ids is None:
        raise MlbError(f'Clip "{row.clip_id}" has no flow. Run: mlb extract --fps {row.fps:g}')
    return ids


def clip_chunks(row: Frames, stream: Stream, chunks: dict[str, Chunk]) -> list[Chunk]:
    try:
        return [chunks[chunk_id] for chunk_id in chunk_ids(row, stream)]
    except KeyError:
        raise MlbError(f'The frames of "{row.clip_id}" are gone. Run: mlb extract') from None


def sample_range(row: Frames, stream: Stream) -> range:
    """Flow number k leads from sample k to the next, so a clip has one fewer."""
    return range(row.first_sample, row.first_sample + row.samples - (stream is Stream.FLOW))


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
