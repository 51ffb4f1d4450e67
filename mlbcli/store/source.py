"""A clip's source video."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mlbcli.core.errors import MlbError
from mlbcli.core.records import DONE, Video
from mlbcli.core.timeline import Sampling
from mlbcli.store.identity import video_state
from mlbcli.store.layout import Store
from mlbcli.video.media.frame_index import FrameIndex


@dataclass(frozen=True)
class Source:
    """A verified video. It can be sent to a worker."""

    path: Path
    index_path: Path

    @classmethod
    def of(cls, store: Store, video: Video) -> "Source":
        if video.status != DONE or not video.path:
            raise MlbError(f"Video {video.video_id} is not ready: {video.error}")
        path = store.root / video.path
        if video_state(store.root, video) != DONE:
            raise MlbError(
                f"{video.path} has changed or gone since it was verified. Run: mlb download"
            )
        return cls(path, store.frame_index_path(video))

    def index(self) -> FrameIndex:
        return FrameIndex.load(self.index_path)


@lru_cache(2)
def sampled(source: Source, fps: float) -> tuple[FrameIndex, Sampling]:
    """For units of work. Its cost grows with the video's length, so each must not pay it anew."""
    index = source.index()
    return index, index.timeline.sampling(fps)
