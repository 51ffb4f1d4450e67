"""The checks that a file must pass to count as a video, and finding where one is damaged."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.video.media.container import REORDER_DEPTH
from mlbcli.video.media.decode import VideoReader, read_video
from mlbcli.video.media.frame_index import FrameIndex, Scan, scan
from mlbcli.video.media.pictures import corrections


def verify(path: Path, may_be_damaged: bool = False) -> Scan:
    """Read every packet, and decode the first and last whole frames.

    With `may_be_damaged`, an end that cannot be decoded is marked in the timeline, not refused.
    """
    scanned = scan(path)
    count = len(scanned.index.stamps)
    if scanned.is_broadcast:
        scanned = _without_broken_end(path, scanned)
    elif may_be_damaged:
        scanned = replace(scanned, index=with_damage(path, scanned.index, range(count - 1, count)))
    if may_be_damaged:
        scanned = replace(scanned, index=with_damage(path, scanned.index, range(1)))
    if not len(whole := scanned.index.timeline.whole_frames()):
        raise MlbError(f"No frame of {path.name} can be decoded. Get a whole copy of it.")
    with read_video(path, scanned.index) as video:
        first = next(video.frames(whole[:1]))
        if not (scanned.is_broadcast or may_be_damaged):
            next(video.frames(whole[-1:]))
    return replace(scanned, corrections=corrections(first))


def _without_broken_end(path: Path, scanned: Scan) -> Scan:
    """A broadcast's recording ends wherever it was stopped, which is often inside a frame."""
    count = len(scanned.index.stamps)
    tail = range(max(count - REORDER_DEPTH, 0), count)
    index = with_damage(path, scanned.index, tail)
    for part in index.timeline.damaged[-1:]:
        if part.stop == count and part.start in tail and part.start > 1:
            return replace(scanned, index=index.first(part.start), is_stopped=True)
    return replace(scanned, index=index)


def with_damage(path: Path, index: FrameIndex, frames: range) -> FrameIndex:
    """The index, with the damage that decoding these frames reveals."""
    with read_video(path, index) as video:
        found = list(_undecodable(video, frames))
    return replace(index, timeline=index.timeline.with_damage(found)) if found else index


def _undecodable(video: VideoReader, frames: range) -> Iterator[range]:
    """In each group that has some of these frames, from its first bad frame to its end."""
    index, whole = video.index, video.index.timeline.whole_frames()
    edges = np.append(index.stamps.searchsorted(index.keyframe_stamps), len(index.stamps))
    first, last = edges.searchsorted([frames[0], frames[-1]], "right") - 1
    for group in range(first, last + 1):
        start, stop = whole.searchsorted([edges[group], min(edges[group + 1], frames.stop)])
        place = start
        try:
            for _ in video.frames(whole[start:stop]) if start < stop else ():
                place += 1
        except MlbError:
            yield range(whole[place], edges[group + 1])
