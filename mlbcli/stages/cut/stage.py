"""Cutting the clips that lack a current cut."""

from dataclasses import dataclass, replace
from functools import partial

from mlbcli.annotations.overlap import by_video
from mlbcli.core.errors import MlbError
from mlbcli.core.options import Job
from mlbcli.core.progress import Outcome, Reporter
from mlbcli.core.records import DONE, Clip
from mlbcli.running import workers
from mlbcli.running.runner import record_clips, run_units
from mlbcli.running.selection import clips_with_videos
from mlbcli.stages.cut.outputs import Cut, Cuts
from mlbcli.store.files import Writer, file_name
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot
from mlbcli.store.source import Source
from mlbcli.video.media.cut import REENCODED, cut_clip
from mlbcli.video.media.decode import VideoReader, read_video
from mlbcli.video.media.sound import Sound, read_sound

# Opening a broadcast costs more than copying a clip, so a unit holds several.
COPIES_PER_UNIT, REENCODES_PER_UNIT = 32, 4


def cut(store: Store, job: Job, reporter: Reporter, reencode: bool = False) -> Outcome:
    outcome, cuts = Outcome("cut", "clip"), Cuts(snapshot := Snapshot(store))
    clips = clips_with_videos(snapshot, job.selection, reporter)
    record = partial(record_clips, cuts, outcome)
    with store.writing(*cuts.manifests) as writer:

        def is_finished(row: Cut | None) -> bool:
            suits = row is not None and (row.method == REENCODED or not reencode)
            return suits and cuts.state(row) == DONE

        todo = [clip for clip in clips if job.force or not is_finished(cuts.rows.get(clip.clip_id))]
        outcome.already_done = len(clips) - len(todo)
        units, per_unit = [], REENCODES_PER_UNIT if reencode else COPIES_PER_UNIT
        for video_id, video_clips in by_video(todo).items():
            wanted = [(clip, _row_to_fill(clip, snapshot.origin(clip))) for clip in video_clips]
            try:
                source = Source.of(store, snapshot.videos[video_id])
            except MlbError as error:
                record([replace(row, error=str(error)) for _, row in wanted])
                continue
            starts = range(0, len(wanted), per_unit)
            units += [_Unit(writer, source, wanted[at : at + per_unit], reencode) for at in starts]

        pool = workers.process_pool(job, len(units), writer.scratch)
        progress = reporter.progress("cut", sum(unit.weight for unit in units), "clips")
        outcome.stopped = run_units(units, pool, record, progress)
    return outcome


def _row_to_fill(clip: Clip, origin: str) -> Cut:
    path = f"data/cuts/{clip.kind}/{file_name(clip.clip_id)}.mp4"
    return Cut(clip_id=clip.clip_id, origin=origin, path=path)


@dataclass(frozen=True)
class _Unit:
    writer: Writer
    source: Source
    clips: list[tuple[Clip, Cut]]
    reencode: bool

    @property
    def weight(self) -> float:
        return len(self.clips)

    def run(self) -> list[Cut]:
        with (
            read_video(self.source.path, self.source.index()) as video,
            read_sound(self.source.path) as sound,
        ):
            return [self._cut(video, sound, *clip) for clip in self.clips]

    def failed(self, error: str) -> list[Cut]:
        return [replace(row, error=error) for _, row in self.clips]

    def _cut(self, video: VideoReader, sound: Sound | None, clip: Clip, row: Cut) -> Cut:
        workers.checkpoint()
        try:
            frames = video.index.timeline.frames_between(clip.start_s, clip.end_s)
            with self.writer.writing(row.path) as draft:
                method = cut_clip(video, sound, frames, draft, self.reencode)
        except MlbError as error:
            return replace(row, error=str(error))
        return self.writer.finished(replace(row, method=method, frames=len(frames)))
