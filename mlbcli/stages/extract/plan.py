"""Dividing the union of a video's clips into chunks."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

from mlbcli.core.timeline import union

CHUNK_SAMPLES = 250


def plan_chunks(kinds: Iterable[Iterable[range]], absent: Iterable[range] = ()) -> list[range]:
    """Ranges of samples that cover every clip once, given the clips of each kind.

    The plan is made from all of a video's clips, so it is the same whichever are selected. Chunks
    break at the edges of each kind, so extracting one kind computes nothing else. They also break
    where the fetched parts of the video end.
    """
    stretches = [part for clips in kinds for part in union(clips)]
    covered = union(stretches)
    edges = sorted({edge for part in (*stretches, *absent) for edge in (part.start, part.stop)})
    chunks = []
    for start, stop in pairwise(edges):
        if covering(covered, range(start, stop)):
            # Long stretches break at fixed places, so that a changed clip moves few of them.
            first_break = start - start % CHUNK_SAMPLES + CHUNK_SAMPLES
            breaks = range(first_break, stop, CHUNK_SAMPLES) if stop - start > CHUNK_SAMPLES else ()
            chunks += [range(*ends) for ends in pairwise([start, *breaks, stop])]
    return chunks


def covering(chunks: list[range], samples: range) -> list[range]:
    first = bisect_right(chunks, samples.start, key=lambda chunk: chunk.stop)
    return chunks[first : bisect_left(chunks, samples.stop, key=lambda chunk: chunk.start)]


def batches(chunks: list[range], most_samples: int, across_gaps: bool) -> Iterator[list[range]]:
    """Neighbours in the list, up to a total length."""
    batch: list[range] = []
    for chunk in chunks:
        is_full = sum(map(len, batch)) + len(chunk) > most_samples
        if batch and (is_full or not (across_gaps or batch[-1].stop == chunk.start)):
            yield batch
            batch = []
        batch.append(chunk)
    if batch:
        yield batch
