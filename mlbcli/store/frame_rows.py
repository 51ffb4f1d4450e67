"""Which clips `mlb extract` has finished, by its manifests. Nothing is decoded."""

from dataclasses import replace
from functools import cached_property

from mlbcli.core.names import Stream
from mlbcli.core.options import DEFAULT_FPS, Extraction
from mlbcli.core.records import DONE, Chunk, Clip, Frames
from mlbcli.store.snapshot import Group, Outputs, Snapshot


def sample_range(row: Frames, stream: Stream) -> range:
    """Flow number k leads from sample k to the next, so a clip has one fewer."""
    return range(row.first_sample, row.first_sample + row.samples - (stream is Stream.FLOW))


class FrameRows(Outputs[Frames]):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot, snapshot.store.chunks, snapshot.store.frames)

    @cached_property
    def chunks(self) -> dict[str, Chunk]:
        return self.snapshot.rows(self.store.chunks)

    @cached_property
    def finished(self) -> list[Frames]:
        return [row for row in self.rows.values() if row.status == DONE]

    def groups(self) -> list[Group[Frames]]:
        groups = []
        for fps in sorted({row.fps for row in self.rows.values()} or {DEFAULT_FPS}):
            request = Extraction(fps)
            if done := [row for row in self.finished if row.fps == fps]:
                request = Extraction(fps, done[-1].size, any(row.flow_chunks for row in done))
            rows = {row.clip_id: row for row in self.rows.values() if row.fps == fps}
            groups.append(Group(f"{fps:g} fps", request.command, rows))
        return groups

    def files(self, row: Frames) -> list[Chunk | None]:
        return [self.chunks.get(key) for key in row.rgb_chunks + (row.flow_chunks or ())]

    def has_chunk(self, chunk_id: str) -> bool:
        return self.snapshot.is_stored(self.chunks.get(chunk_id))

    def is_usable(self, row: Frames) -> bool:
        """Pictures are of use without their flow."""
        return super().is_usable(replace(row, flow_chunks=None))

    def all_paths(self) -> set[str]:
        return {chunk.path for chunk in self.chunks.values()}

    def keep_only(self, rows: list[Frames]) -> None:
        super().keep_only(rows)
        self.store.chunks.write({chunk: None for row in rows for chunk in self.files(row) if chunk})

    def tried_row(self, clip: Clip, fps: float) -> Frames | None:
        row = self.rows.get((clip.clip_id, fps))
        return row if row and self.is_current(row) else None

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
