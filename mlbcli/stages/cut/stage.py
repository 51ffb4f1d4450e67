"""Cutting the clips that lack a current cut."""

from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from mlbcli.annotations.overlap import by_video
from mlbcli.core.errors import MlbError
from mlbcli.core.options import Job
from mlbcli.core.progress import Outcome, Reporter, counted, listed
from mlbcli.core.records import DONE, Clip
from mlbcli.running import workers
from mlbcli.running.runner import record_clips, run_units
from mlbcli.running.selection import clips_with_videos
from mlbcli.stages.cut.outputs import COPIED, REENCODED, REMUXED, Cut, Cuts
from mlbcli.store.files import Writer, file_name, shortened
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot
from mlbcli.store.source import Source
from mlbcli.video.media.cut import copy_clip, cut_clip
from mlbcli.video.media.decode import VideoReader, read_video
from mlbcli.video.media.sound import Sound, read_sound

# Opening a broadcast costs more than copying a clip, so a unit holds up to this many.
COPIES_PER_UNIT, REENCODES_PER_UNIT = 32, 4
# File systems allow a name 255 bytes.
_LONGEST_STEM_BYTES = 255 - len(".mp4")


class Mode(Enum):
    """What was asked for. Each value holds the methods of the cuts that already are that."""

    DEFAULT = (REMUXED, REENCODED)
    COPY = (REMUXED, COPIED)
    REENCODE = (REENCODED,)


def cut(store: Store, job: Job, reporter: Reporter, mode: Mode = Mode.DEFAULT) -> Outcome:
    outcome, cuts = Outcome("cut", "clip"), Cuts(snapshot := Snapshot(store))
    clips = clips_with_videos(snapshot, job.selection, reporter)
    not_copied: list[str] = []
    with store.writing(*cuts.manifests) as writer:
        rows = () if job.force else (cuts.rows.get(clip.clip_id) for clip in clips)
        current = {row.clip_id: row for row in rows if row and cuts.state(row) == DONE}
        finished = {key for key, row in current.items() if row.method in mode.value}
        outcome.already_done = len(finished)
        if copies := sum(row.method == COPIED for row in current.values() if mode != Mode.COPY):
            reporter.note(
                f"Replacing {counted(copies, 'lossless cut')}, as some readers ignore edit lists. "
                "mlb cut --copy makes them again."
            )

        def record(rows: list[Cut]) -> None:
            if mode == Mode.COPY:
                not_copied.extend(row.clip_id for row in rows if row.method == REENCODED)
            new = [row for row in rows if row != current.get(row.clip_id)]
            outcome.already_done += len(rows) - len(new)
            record_clips(cuts, outcome, new)

        todo = [clip for clip in clips if clip.clip_id not in finished]
        units, per_unit = [], _clips_per_unit(len(todo), job, mode)
        for video_id, video_clips in by_video(todo).items():
            wanted = [
                _Wanted(clip, _row_to_fill(clip, snapshot.origin(clip)), current.get(clip.clip_id))
                for clip in video_clips
            ]
            try:
                source = Source.of(store, snapshot.videos[video_id])
            except MlbError as error:
                record([replace(each.row, error=str(error)) for each in wanted])
                continue
            starts = range(0, len(wanted), per_unit)
            units += [_Unit(writer, source, wanted[at : at + per_unit], mode) for at in starts]

        pool = workers.process_pool(job, len(units), writer.scratch)
        progress = reporter.progress("cut", sum(unit.weight for unit in units), "clips")
        outcome.stopped = run_units(units, pool, record, progress)
    if not_copied:
        reporter.note(
            "The codec or a change of picture size allows no exact copy of "
            f"{listed(sorted(not_copied), 3)}. Such cuts are re-encoded."
        )
    return outcome


def _clips_per_unit(clips: int, job: Job, mode: Mode) -> int:
    """Re-encoding is slow enough that even a few clips are worth sharing among the cores."""
    if mode == Mode.COPY:
        return COPIES_PER_UNIT
    return max(1, min(clips // job.cores, REENCODES_PER_UNIT))


def _row_to_fill(clip: Clip, origin: str) -> Cut:
    name = shortened(file_name(clip.clip_id), _LONGEST_STEM_BYTES)
    return Cut(clip_id=clip.clip_id, origin=origin, path=f"data/cuts/{clip.kind}/{name}.mp4")


class _Wanted(NamedTuple):
    clip: Clip
    row: Cut
    # Its current cut, which another method made.
    earlier: Cut | None


class _NoExactCopy(Exception):
    pass


@dataclass(frozen=True)
class _Unit:
    writer: Writer
    source: Source
    clips: list[_Wanted]
    mode: Mode

    @property
    def weight(self) -> float:
        return len(self.clips)

    def run(self) -> list[Cut]:
        with (
            read_video(self.source.path, self.source.index()) as video,
            read_sound(self.source.path) as sound,
        ):
            return [self._cut_or_fail(video, sound, wanted) for wanted in self.clips]

    def failed(self, error: str) -> list[Cut]:
        return [replace(wanted.row, error=error) for wanted in self.clips]

    def _cut_or_fail(self, video: VideoReader, sound: Sound | None, wanted: _Wanted) -> Cut:
        workers.checkpoint()
        try:
            return self._cut(video, sound, *wanted)
        except MlbError as error:
            return replace(wanted.row, error=str(error))

    def _cut(
        self, video: VideoReader, sound: Sound | None, clip: Clip, row: Cut, earlier: Cut | None
    ) -> Cut:
        frames = video.index.timeline.frames_between(clip.start_s, clip.end_s)
        if self.mode == Mode.COPY and self._copy(video, sound, frames, row.path):
            method = COPIED
        elif self.mode == Mode.COPY and earlier:
            return earlier  # Re-encoding it once more would gain nothing.
        else:
            with self.writer.writing(row.path) as draft:
                is_reencoded = cut_clip(video, sound, frames, draft, self.mode != Mode.DEFAULT)
            method = REENCODED if is_reencoded else REMUXED
        return self.writer.finished(replace(row, method=method, frames=len(frames)))

    def _copy(self, video: VideoReader, sound: Sound | None, frames: range, path: str) -> bool:
        """A copy that is not exact leaves any earlier cut in place."""
        with suppress(_NoExactCopy):
            with self.writer.writing(path) as draft:
                if not copy_clip(video, sound, frames, draft):
                    raise _NoExactCopy
            return True
        return False
