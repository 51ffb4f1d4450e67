"""Which clips `mlb extract` has finished, by its manifests. Nothing is decoded."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from mlbcli.core.options import Extraction, Stream
from mlbcli.core.records import DONE, FAILED, Clip, Frames, Output, Video
from mlbcli.store.files import is_intact
from mlbcli.store.layout import Store
from mlbcli.store.origin import origin


class FrameRows:
    def __init__(
        self,
        store: Store,
        videos: dict[str, Video],
        is_stored: Callable[[Path, Output], bool] = is_intact,
    ) -> None:
        self.store, self.videos = store, videos
        self.rows, self.chunks = store.frames.read(), store.chunks.read()
        self.has_chunk = cache(
            lambda chunk_id: (
                chunk_id in self.chunks and is_stored(store.root, self.chunks[chunk_id])
            )
        )

    def tried_row(self, clip: Clip, fps: float) -> Frames | None:
        """The clip's row, unless the clip or its video has changed since it was made."""
        row = self.rows.get((clip.clip_id, fps))
        return row if row and row.origin == origin(clip, self.videos[clip.video_id]) else None

    def has_failed(self, clip: Clip, fps: float) -> bool:
        row = self.rows.get((clip.clip_id, fps))
        return row is not None and row.status == FAILED and row is self.tried_row(clip, fps)

    def has_stream(self, clip: Clip, fps: float, stream: Stream) -> bool:
        if (row := self.tried_row(clip, fps)) is None or row.status != DONE:
            return False
        chunk_ids = row.rgb_chunks if stream is Stream.RGB else row.flow_chunks
        return chunk_ids is not None and all(map(self.has_chunk, chunk_ids))

    def is_finished(self, clip: Clip, request: Extraction) -> bool:
        row = self.rows.get((clip.clip_id, request.fps))
        streams = Stream if request.flow else [Stream.RGB]
        return (
            row is not None
            and row.size == request.size
            and all(self.has_stream(clip, request.fps, stream) for stream in streams)
        )
