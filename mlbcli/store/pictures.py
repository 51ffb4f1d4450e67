"""Pictures of a clip for people to look at, from wherever they can still be had."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Stream
from mlbcli.core.options import DEFAULT_FPS
from mlbcli.core.records import Clip, Frames
from mlbcli.core.timeline import SECOND
from mlbcli.store.frames import StoredFrames
from mlbcli.store.identity import is_fetched
from mlbcli.store.source import Source
from mlbcli.video.media.decode import read_video
from mlbcli.video.media.frame_index import FrameIndex
from mlbcli.video.media.pictures import Pixels, rgb_pictures

Places = NDArray[np.intp]


@dataclass(frozen=True)
class Footage:
    """`read` gives the pictures at some rising, distinct places in `times_s`."""

    times_s: NDArray[np.float64]
    read: Callable[[Places], Iterator[Pixels]]
    # The stored frames that they are, if they are.
    row: Frames | None = None


class Pictures:
    def __init__(self, stored: StoredFrames) -> None:
        self.stored = stored
        self._index = lru_cache(32)(Source.index)

    def of(self, clip: Clip, short_side: int) -> Footage:
        """Stored frames are much the quicker to read."""
        if row := self.stored.any_row(clip):
            times_s = self.stored.times(clip, row) / SECOND
            return Footage(times_s, partial(self.stored.read, row, Stream.RGB), row)
        return self.from_video(clip, short_side)

    def from_video(self, clip: Clip, short_side: int, fps: float = DEFAULT_FPS) -> Footage:
        video = self.stored.snapshot.videos[clip.video_id]
        if not video.status or not is_fetched(video, clip):
            raise MlbError(
                f'The video of "{clip.clip_id}" has not been fetched. '
                f"Run: mlb download --kind {clip.kind} --games {shlex.quote(video.video_id)}"
            )
        source = Source.of(self.stored.store, video)
        index: FrameIndex = self._index(source)
        sampling = index.timeline.sampling(min(fps, index.timeline.average_fps))
        samples = sampling.between(clip.start_s, clip.end_s)

        def read(places: Places) -> Iterator[Pixels]:
            with read_video(source.path, index) as reader:
                yield from rgb_pictures(reader, sampling.frames[samples.start + places], short_side)

        return Footage(sampling.times[samples.start : samples.stop] / SECOND, read)


def spread_places(count: int, most: int) -> Places:
    return np.unique(((np.arange(most) + 0.5) * count / most).astype(np.intp))
