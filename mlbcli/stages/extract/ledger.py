"""Finding the chunks that clips lack, and finishing each clip when its chunks are in."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Kind, Stream
from mlbcli.core.options import Extraction, fingerprint
from mlbcli.core.progress import Outcome
from mlbcli.core.records import DONE, FAILED, Chunk, Clip, Frames, Video
from mlbcli.core.timeline import Sampling
from mlbcli.running.runner import record_clips, record_rows
from mlbcli.stages.extract.plan import covering, plan_chunks
from mlbcli.stages.extract.unit import Piece
from mlbcli.store.files import file_name
from mlbcli.store.frame_rows import FrameRows
from mlbcli.store.source import Source
from mlbcli.video.flow.parameters import FLOW_VERSION
from mlbcli.video.media.chunks import CODEC_VERSION


class Ledger:
    """The chunks and frames manifests, and the clips that still wait for chunks."""

    def __init__(self, stored: FrameRows, request: Extraction, force: bool) -> None:
        self.stored, self.store, self.request, self.force = stored, stored.store, request, force
        self.outcome, self.is_stored = Outcome("extract", "clip"), stored.has_chunk
        self._finish = partial(record_clips, stored, self.outcome)
        self.waiting: dict[str, list[Frames]] = defaultdict(list)
        self.lacking: dict[str, set[str]] = {}

    def is_finished(self, clip: Clip) -> bool:
        finished = not self.force and self.stored.is_finished(clip, self.request)
        self.outcome.already_done += finished
        return finished

    def plan(self, todo: list[Clip], all_clips: list[Clip]) -> list[tuple[Source, list[Piece]]]:
        """For some clips of one video, and all the clips that it has."""
        video = self.stored.snapshot.videos[todo[0].video_id]
        try:
            source = Source.of(self.store, video)
            sampling = source.index().timeline.sampling(self.request.fps)
        except MlbError as error:
            self._finish([self._row(clip, str(error)) for clip in todo])
            return []
        owned, errors = _own_samples(all_clips, sampling)
        kinds = ([own for clip, own in owned.items() if clip.kind == kind] for kind in Kind)
        ranges = plan_chunks(kinds, sampling.absent)
        finished = [self._row(clip, errors[clip]) for clip in todo if clip in errors]
        pieces: dict[range, Piece] = {}
        for clip in (clip for clip in todo if clip in owned):
            parts = covering(ranges, owned[clip])
            rgb, flow = (
                [self._chunk(video, sampling, part, stream) for part in parts] for stream in Stream
            )
            keeps_flow = self.request.flow or all(self.is_stored(chunk.chunk_id) for chunk in flow)
            row = replace(
                self._row(clip, None),
                first_sample=owned[clip].start,
                samples=len(owned[clip]),
                rgb_chunks=tuple(chunk.chunk_id for chunk in rgb),
                flow_chunks=tuple(chunk.chunk_id for chunk in flow) if keeps_flow else None,
            )
            wanted = rgb + flow if self.request.flow else rgb
            lacking = {c.chunk_id for c in wanted if self.force or not self.is_stored(c.chunk_id)}
            for part, *streams in zip(parts, rgb, flow, strict=True):
                piece = Piece(part, *(c if c.chunk_id in lacking else None for c in streams))
                if piece.rgb or piece.flow:
                    pieces[part] = piece
            self.lacking[clip.clip_id] = lacking
            for chunk_id in lacking:
                self.waiting[chunk_id].append(row)
            if not lacking:
                finished.append(row)
        self._finish(finished)
        in_order = sorted(pieces.values(), key=lambda piece: piece.samples.start)
        return [(source, in_order)] if pieces else []

    def record(self, chunks: list[Chunk]) -> None:
        record_rows(self.store.chunks, chunks, self.stored.chunks, self.stored.snapshot.is_stored)
        self.stored.chunks |= {chunk.chunk_id: chunk for chunk in chunks if not chunk.error}
        finished = []
        for chunk in chunks:
            for row in self.waiting.pop(chunk.chunk_id):
                if lacking := self.lacking[row.clip_id]:
                    lacking -= set(lacking) if chunk.error else {chunk.chunk_id}
                    if not lacking:
                        finished.append(replace(row, status=chunk.status, error=chunk.error))
        self._finish(finished)

    def _row(self, clip: Clip, error: str | None) -> Frames:
        return Frames(
            clip_id=clip.clip_id,
            fps=self.request.fps,
            size=self.request.size,
            origin=self.stored.snapshot.origin(clip),
            status=FAILED if error else DONE,
            error=error,
        )

    def _chunk(self, video: Video, sampling: Sampling, samples: range, stream: Stream) -> Chunk:
        fps, size, is_flow = self.request.fps, self.request.size, stream is Stream.FLOW
        # Flow leads on to the next chunk's first sample, if the video has that one.
        count = len(samples) - (is_flow and not sampling.has(samples.stop))
        versions = CODEC_VERSION, is_flow and FLOW_VERSION
        # Fetching more of an uneven video renumbers its frames, so a number alone will not do.
        start = [int(sampling.times[samples.start])] if sampling.is_native else []
        place = video.video_id, video.fingerprint, fps, size, samples.start, count
        chunk_id = fingerprint(*place, stream, versions, *start)
        folder = f"data/frames/{file_name(video.video_id)}/{fps:g}fps-{size}p"
        return Chunk(
            chunk_id=chunk_id,
            video_id=video.video_id,
            stream=stream,
            first_sample=samples.start,
            samples=count,
            path=f"{folder}/{samples.start:08}.{chunk_id}.{'flow.npz' if is_flow else 'mp4'}",
        )


def _own_samples(
    clips: list[Clip], sampling: Sampling
) -> tuple[dict[Clip, range], dict[Clip, str]]:
    owned, errors = {}, {}
    for clip in clips:
        try:
            owned[clip] = sampling.between(clip.start_s, clip.end_s)
        except MlbError as error:
            errors[clip] = str(error)
    return owned, errors
