"""Choosing the clips that lack poses, and sharing them among workers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from mlbcli.core.devices import job_devices
from mlbcli.core.errors import MlbError
from mlbcli.core.names import BALL, POSE, Kind, Layout, PoseModel
from mlbcli.core.options import BROADCAST_FRAME, Job, Posing, Selection
from mlbcli.core.progress import Outcome, Reporter, counted, listed
from mlbcli.core.records import ASSUMED_LENGTH, DONE, Clip, Features, FeatureSet, Pose
from mlbcli.running import workers
from mlbcli.running.local_videos import verify_local
from mlbcli.running.runner import RowUnit, Unit, record_clips, run_units
from mlbcli.running.selection import clips_with_videos, match_files
from mlbcli.stages.pose.import_notes import name_rate
from mlbcli.stages.pose.in_video import InVideo
from mlbcli.stages.pose.units import read_keypoints
from mlbcli.store.features import FeatureSets, PoseSets, ball_set, pose_set
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot
from mlbcli.store.source import Source
from mlbcli.video.pitching.delivery import MOST_OF_IT
from mlbcli.video.pose import IMPORT_VERSION, skeleton
from mlbcli.video.pose.framing import Framing
from mlbcli.video.pose.imported import find_keypoints
from mlbcli.video.pose.models import Finder

# Starting a process costs as much as tracking this many imported clips.
_IMPORTS_PER_PROCESS = 100


class _Ledger:
    def __init__(self, store: Store, made: FeatureSet, force: bool, may_switch: bool) -> None:
        self.sets, self.made = PoseSets(Snapshot(store)), made
        self.force, self.may_switch, self.outcome = force, may_switch, Outcome(POSE, "clip")
        self.sets.check_may_name(made)
        self.ball = ball_set(made.method) if isinstance(made.method, Posing) else None

    def row_to_fill(self, clip: Clip, *inputs: object) -> Pose | None:
        """None if the clip is finished. So is one with no pitcher: another look would agree."""
        row = self.sets.row_to_fill(Pose, self.made, clip, *inputs)
        known = self.sets.holds(self.made, row) if inputs else self.sets.tried_row(self.made, clip)
        if self.force or not known or not self.sets.is_stored(known) or self._lacks_ball(clip):
            return row
        if known.error:
            self.outcome.count(clip.clip_id, known.error)
        else:
            self.outcome.already_done += 1
        return None

    def _lacks_ball(self, clip: Clip) -> bool:
        known = self.ball and self.sets.tried_row(self.ball, clip)
        return bool(self.ball) and not (known and self.sets.is_stored(known))

    def record(self, rows: Sequence[Features]) -> None:
        """A clip counts by its skeleton. Many a good one has no ball."""
        record_clips(self.sets, Outcome(BALL, "clip"), [row for row in rows if row.name == BALL])
        record_clips(self.sets, self.outcome, [row for row in rows if row.name == POSE])

    def run(
        self,
        units: Sequence[Unit[Pose]],
        pool: AbstractContextManager[workers.Pool],
        reporter: Reporter,
    ) -> Outcome:
        def record(rows: list[Pose]) -> None:
            self.record(rows)
            if any(row.status == DONE or POSE not in self.sets.sets for row in rows):
                self._activate(reporter)

        if self.outcome.already_done:
            self._activate(reporter)
        if units:
            progress = reporter.progress(POSE, len(units), "clips")
            self.outcome.stopped = run_units(units, pool, record, progress)
        return self.outcome

    def _activate(self, reporter: Reporter) -> None:
        """Only once it has a clip, so that a wrong command does not displace a good set."""
        known = self.sets.sets.get(POSE)
        if known and known != self.made and not self.may_switch:
            return
        if self.ball and (named := self.sets.sets.get(BALL)) != self.ball:
            if named and not named.is_ball:
                reporter.note(f'"{BALL}" names imported features, so the flights are no set here.')
                self.ball = None
            else:
                self.sets.activate(self.ball)
        if known == self.made:
            return
        if known and known.method != self.made.method:
            reporter.note(
                f'"{POSE}" now means these poses. The earlier ones stay on disk; to go back to '
                f"them, run: {self.sets.command(POSE)}"
            )
        self.sets.activate(self.made)


def pose_selection(job: Job) -> Selection:
    """The pitch clips, unless the job names a task or other kinds."""
    kinds = job.selection.kinds or (() if job.selection.task else (Kind.SEGMENTED,))
    return replace(job.selection, kinds=kinds)


def find_poses(
    store: Store, job: Job, reporter: Reporter, request: Posing, may_switch: bool = True
) -> Outcome:
    """Without `may_switch`, a `pose` set of other settings stays the one in use."""
    ledger = _Ledger(store, pose_set(request), job.force, may_switch)
    # BlazePose runs on the CPU, and needs no PyTorch.
    is_network = request.model is PoseModel.VITPOSE
    devices = job_devices(job) if is_network else ["cpu"]
    snapshot = ledger.sets.snapshot
    clips = clips_with_videos(snapshot, pose_selection(job), reporter)
    source = cache(lambda video_id: Source.of(store, snapshot.videos[video_id]))
    finder, units = Finder(request.model, request.revision, workers.worker_device(devices)), []
    with store.writing(store.poses) as writer:
        for clip in clips:
            if row := ledger.row_to_fill(clip):
                rows = row, ledger.sets.row_to_fill(Pose, ball_set(request), clip)
                try:
                    video = source(clip.video_id)
                    units.append(InVideo(writer, clip, video, request.fps, finder, *rows))
                except MlbError as error:
                    ledger.record([replace(each, error=str(error)) for each in rows])
        if units:
            # Missing models are then one error, and not one for every clip.
            Finder().get()
            replace(finder, device=workers.own_device(job, devices)).get()
            place = job.cluster or ", ".join(devices)
            reporter.note(f"Finding poses with {request.model} on {place}.")
            if is_network:
                reporter.note("ViTPose is unverified: check some clips with mlb pose --preview.")
        if is_network:
            pool = workers.network_pool(job, devices, len(units), writer.scratch)
        else:
            pool = workers.process_pool(job, len(units), writer.scratch)
        ledger.run(units, pool, reporter)
    if units:
        _name_gaps(PoseSets(Snapshot(store)), request, [unit.clip for unit in units], reporter)
    return ledger.outcome


def _name_gaps(sets: FeatureSets, request: Posing, clips: list[Clip], reporter: Reporter) -> None:
    poses, balls = sets.current(pose_set(request)), sets.current(ball_set(request))
    rows = [row for clip in clips if isinstance(row := poses.get(clip.clip_id), Pose)]
    if partly := [row.clip_id for row in rows if (row.delivery_seen or 0) < MOST_OF_IT]:
        reporter.note(
            f"In {counted(len(partly), 'clip')}, the skeleton covers only part of the delivery: "
            f"{listed(partly, 3)}. See delivery_seen in manifests/poses.parquet."
        )
    if lacking := [row.clip_id for row in rows if row.clip_id not in balls]:
        reporter.note(f'"{BALL}" lacks {counted(len(lacking), "clip")}: {listed(lacking, 3)}.')


def import_poses(
    store: Store,
    job: Job,
    reporter: Reporter,
    path: Path,
    frame: skeleton.FrameSize | None,
    layout: Layout | None = None,
    rotate_degrees: int | None = None,
    fps: float | None = None,
) -> Outcome:
    """Without `frame`, keypoints are in pixels of the clip's video, or else of a broadcast."""
    as_shares, ledger = frame == (1, 1), _Ledger(store, pose_set(None), job.force, may_switch=True)
    snapshot, units = ledger.sets.snapshot, []
    sources = match_files(find_keypoints(path), snapshot.clips, job.selection, path, reporter)
    verify_local(snapshot, sources, reporter)
    sources = {snapshot.clips[clip.clip_id]: source for clip, source in sources.items()}
    if not fps and (guessed := [c.clip_id for c in sources if ASSUMED_LENGTH in c.flags]):
        raise MlbError(
            f"The length of {counted(len(guessed), 'clip')} is not known ({listed(guessed, 2)}), "
            "so neither is their keypoints' rate. Give it with --fps, or run mlb download."
        )
    stated = None if as_shares else frame
    # Options count only when they are given, so that imports from before them stay done.
    rate = fps and f"{fps:g} fps"
    options = [each for each in (layout, rotate_degrees, rate) if each is not None]
    with store.writing(store.poses) as writer:
        for clip, source in sources.items():
            video = snapshot.videos[clip.video_id]
            own = (video.width, video.height) if video.width and video.height else BROADCAST_FRAME
            width, height = stated or own
            size = float(width), float(height)
            inputs = source.checksum(), size, as_shares, IMPORT_VERSION, *options
            if row := ledger.row_to_fill(clip, *inputs):
                file = store.root / video.path if video.status == DONE and video.path else None
                framing = Framing(size, bool(stated), as_shares, file, rotate_degrees)
                work = partial(read_keypoints, writer, clip, source, layout, framing)
                units.append(RowUnit(replace(row, fps=fps), work))
        count = min(job.cores, len(units) // _IMPORTS_PER_PROCESS + 1)
        ledger.run(units, workers.processes(count), reporter)
    name_rate(PoseSets(Snapshot(store)), list(sources), fps, reporter)
    return ledger.outcome
