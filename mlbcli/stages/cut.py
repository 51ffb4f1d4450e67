"""`mlb cut`: one MP4 a clip, for people and other tools."""

from dataclasses import dataclass

from mlbcli.annotations.overlap import by_video
from mlbcli.core.errors import MlbError
from mlbcli.core.options import Job, usable_cores
from mlbcli.core.progress import Outcome, Reporter
from mlbcli.core.records import FAILED, Clip, Cut
from mlbcli.running import workers
from mlbcli.running.runner import recorder, run_units
from mlbcli.running.selection import clips_with_videos
from mlbcli.store.files import Writer, file_name, is_intact
from mlbcli.store.layout import Store
from mlbcli.store.origin import current_videos, origin
from mlbcli.store.source import Source
from mlbcli.video.media.cut import COPIED, REENCODED, cut_clip
from mlbcli.video.media.decode import VideoReader, read_video
from mlbcli.video.media.sound import Sound, read_sound

# Opening a broadcast costs more than copying a clip, so a unit holds several.
COPIES_PER_UNIT, REENCODES_PER_UNIT = 32, 4


def cut(store: Store, job: Job, reporter: Reporter, reencode: bool = False) -> Outcome:
    outcome = Outcome("cut", "clip")
    videos = current_videos(store)
    clips = clips_with_videos(store.indexed_clips().values(), videos, job.selection, reporter)
    with store.writing(store.cuts) as writer:
        origins = {clip: origin(clip, videos[clip.video_id]) for clip in clips}
        cuts = store.cuts.read()
        good = {
            clip.clip_id: row.method
            for clip in clips
            if (row := cuts.get(clip.clip_id))
            and row.origin == origins[clip]
            and is_intact(store.root, row)
        }
        record = recorder(store.cuts, outcome, good)
        acceptable = () if job.force else (REENCODED,) if reencode else (COPIED, REENCODED)
        todo = [clip for clip in clips if good.get(clip.clip_id) not in acceptable]
        outcome.already_done = len(clips) - len(todo)
        units = []
        per_unit = REENCODES_PER_UNIT if reencode else COPIES_PER_UNIT
        for video_id, video_clips in by_video(todo).items():
            wanted = [(clip, origins[clip]) for clip in video_clips]
            try:
                source = Source.of(store, videos[video_id])
            except MlbError as error:
                record([_failed(*clip, str(error)) for clip in wanted])
                continue
            starts = range(0, len(wanted), per_unit)
            units += [_Unit(writer, source, wanted[at : at + per_unit], reencode) for at in starts]

        count = max(1, min(job.workers or usable_cores(), len(units)))
        total = sum(unit.weight for unit in units)
        with (
            workers.pool_for(job, writer.scratch, lambda: workers.processes(count)) as pool,
            reporter.progress("cut", total, "clips") as advance,
        ):
            outcome.stopped = run_units(units, pool, record, advance)
    return outcome


def _failed(clip: Clip, clip_origin: str, error: str) -> Cut:
    return Cut(clip_id=clip.clip_id, origin=clip_origin, status=FAILED, error=error)


@dataclass(frozen=True)
class _Unit:
    writer: Writer
    source: Source
    clips: list[tuple[Clip, str]]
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
        return [_failed(*clip, error) for clip in self.clips]

    def _cut(self, video: VideoReader, sound: Sound | None, clip: Clip, clip_origin: str) -> Cut:
        workers.checkpoint()
        path = f"data/cuts/{clip.kind}/{file_name(clip.clip_id)}.mp4"
        try:
            frames = video.index.timeline.frames_between(clip.start_s, clip.end_s)
            with self.writer.writing(path) as draft:
                method = cut_clip(video, sound, frames, draft, self.reencode)
        except MlbError as error:
            return _failed(clip, clip_origin, str(error))
        written = self.writer.describe(path)
        return Cut(
            clip_id=clip.clip_id, origin=clip_origin, method=method, frames=len(frames), **written
        )
