"""The stages and runs that some tables need, and how much of each is still missing."""

from collections import defaultdict
from dataclasses import dataclass, field

from mlbcli.dataset.overlap import Coverage, by_video
from mlbcli.errors import MlbError
from mlbcli.paper.published import EXPERIMENTS, I3D, POSE_ROWS, Experiment, PoseRow
from mlbcli.records import DONE, Clip
from mlbcli.report.table import Table
from mlbcli.reporting import byte_size, counted
from mlbcli.running.selection import select_clips
from mlbcli.settings import (
    DEFAULT_EPOCHS,
    DEFAULT_SIZE,
    POSE,
    Job,
    Kind,
    RecipeName,
    SplitRule,
    Stream,
)
from mlbcli.stages.download import ASSUMED_BYTES_PER_S
from mlbcli.stages.extract.stage import BYTES_PER_SAMPLE
from mlbcli.stages.train.stage import Request as TrainRequest
from mlbcli.stages.train.stage import run_settings
from mlbcli.store.layout import Store
from mlbcli.store.runs import finished_runs
from mlbcli.tasks import task_named
from mlbcli.views.features import FeatureSets, set_name
from mlbcli.views.origin import origin, video_is_unchanged
from mlbcli.views.task_inputs import TaskInputs

# Half-precision bytes for each frame: 1024 values every 8 frames, or up to 2048 every 3.
_I3D_BYTES, _OTHER_BYTES = 2 * 1024 / 8, 2 * 2048 / 3
# Five people and the pitcher again, at 25 fps.
_POSE_BYTES_PER_S = 6 * 25 * 216
# A rough mean over the heads.
_RUN_BYTES = 20_000_000


@dataclass(frozen=True)
class Request:
    tables: tuple[int, ...]
    job: Job = field(default_factory=Job)
    # Stands in for both of the paper's backbones.
    backbone: str | None = None
    # None keeps the size of frames that are already extracted.
    size: int | None = None
    split: SplitRule = SplitRule.CLEAN
    epochs: int = DEFAULT_EPOCHS

    @property
    def experiments(self) -> dict[int, Experiment]:
        return {number: EXPERIMENTS[number] for number in self.tables if number in EXPERIMENTS}

    def rows(self, experiment: Experiment) -> list[tuple[str, str]]:
        """Backbones and heads."""
        return (
            [(self.backbone, head) for head in experiment.heads]
            if self.backbone
            else list(experiment.figures)
        )

    def runs(self, experiment: Experiment, backbone: str, head: str) -> list[TrainRequest]:
        return [
            self._run(
                experiment.task, head, set_name(backbone, stream, experiment.fps), RecipeName.PAPER
            )
            for stream in Stream
        ]

    def pose_run(self, row: PoseRow) -> TrainRequest:
        return self._run(row.task, row.head, POSE, row.recipe)

    def _run(self, task: str, head: str, features: str, recipe: RecipeName) -> TrainRequest:
        return TrainRequest(
            task=task,
            head=head,
            features=features,
            split=self.split,
            recipe=recipe,
            epochs=self.epochs,
            games=self.job.selection.games,
            device=self.job.device,
        )


@dataclass(frozen=True)
class Step:
    step: str
    missing: int
    unit: str
    bytes: int


class Plan:
    """Worked out from the manifests as they are now."""

    def __init__(self, store: Store, request: Request) -> None:
        self.store, self.request = store, request
        self.sets = FeatureSets(store, store.indexed_clips())
        self.clips = select_clips(self.sets.clips.values(), request.job.selection)
        self.frames = store.frames.read()
        sizes = [row.size for row in self.frames.values() if row.status == DONE]
        self.size = request.size or (sizes[-1] if sizes else DEFAULT_SIZE)
        # The kinds of clip that each backbone and rate must cover.
        self.kinds: dict[tuple[str, float], set[Kind]] = defaultdict(set)
        self.runs: dict[TrainRequest, None] = {}
        # Why the annotations or the split cannot give a table.
        self.impossible: dict[int, str] = {}
        for number, experiment in request.experiments.items():
            if self._is_possible(number, experiment.task):
                for backbone, head in request.rows(experiment):
                    self.kinds[backbone, experiment.fps].update(task_named(experiment.task).kinds)
                    self.runs |= dict.fromkeys(request.runs(experiment, backbone, head))
        for number in request.tables:
            for row in POSE_ROWS.get(number, ()):
                if self._is_possible(number, row.task):
                    self.runs[request.pose_run(row)] = None

    def _is_possible(self, table: int, task: str) -> bool:
        try:
            TaskInputs(self.sets, task_named(task)).split(
                self.request.split, self.request.job.selection.games
            )
        except MlbError as error:
            self.impossible[table] = str(error)
            return False
        return True

    @property
    def needs_poses(self) -> bool:
        return any(run.features == POSE for run in self.runs)

    def clips_without_poses(self) -> list[Clip]:
        """Imported poses are used as they are, and a clip with no pitcher is not tried again."""
        known = self.sets.sets.get(POSE)
        if not self.needs_poses or (known and not known.backbone):
            return []
        tried = {k for k, row in self.sets.tried(known).items() if row.size_bytes} if known else ()
        return [c for c in self.clips if c.kind == Kind.SEGMENTED and c.clip_id not in tried]

    def clips_without_features(self, backbone: str, fps: float) -> list[Clip]:
        current = [
            self.sets.current(known) if known and known.size == self.size else {}
            for known in (self.sets.sets.get(set_name(backbone, stream, fps)) for stream in Stream)
        ]
        kinds = self.kinds[backbone, fps]
        return [
            c
            for c in self.clips
            if c.kind in kinds and not all(c.clip_id in rows for rows in current)
        ]

    def clips_without_frames(self, fps: float) -> list[Clip]:
        """Frames that have already become features are not needed again."""
        wanted = {
            clip
            for key in self.kinds
            if key[1] == fps
            for clip in self.clips_without_features(*key)
        }
        return [clip for clip in wanted if not self._has_frames(clip, fps)]

    def _has_frames(self, clip: Clip, fps: float) -> bool:
        row, current = (
            self.frames.get((clip.clip_id, fps)),
            origin(clip, self.sets.videos[clip.video_id]),
        )
        return (
            row is not None
            and (row.status, row.origin, row.size) == (DONE, current, self.size)
            and bool(row.flow_chunks)
        )

    @property
    def rates(self) -> list[float]:
        return sorted({fps for _, fps in self.kinds})

    def videos_to_fetch(self) -> dict[str, list[Clip]]:
        needed = by_video(
            {clip for fps in self.rates for clip in self.clips_without_frames(fps)}.union(
                self.clips_without_poses()
            )
        )
        return {
            key: clips
            for key, clips in needed.items()
            if (video := self.sets.videos[key]).status != DONE
            or not video_is_unchanged(self.store.root, video)
        }

    def finished_runs(self) -> dict[TrainRequest, str]:
        """The names of the wanted runs that exist, for the features as they are now."""
        finished = [
            (folder.card.settings, folder.name) for folder in finished_runs(self.store.root)
        ]
        inputs = {
            task: TaskInputs(self.sets, task_named(task))
            for task in {run.task for run in self.runs}
        }
        names: dict[TrainRequest, str] = {}
        for run in self.runs:
            if known := self.sets.sets.get(run.features or ""):
                wanted = run_settings(inputs[run.task], run, known)
                if name := next((name for made, name in finished if made == wanted), None):
                    names[run] = name
        return names

    def steps(self) -> list[Step]:
        videos = self.videos_to_fetch()
        video_s = sum(max(clip.end_s for clip in clips) for clips in videos.values())
        steps = [Step("download", len(videos), "video", round(video_s * ASSUMED_BYTES_PER_S))]
        for fps in self.rates:
            clips = self.clips_without_frames(fps)
            size = (
                Coverage(clips).total_s * fps * BYTES_PER_SAMPLE * (self.size / DEFAULT_SIZE) ** 2
            )
            steps.append(Step(f"extract at {fps:g} fps", len(clips), "clip", round(size)))
        for backbone, fps in self.kinds:
            clips = self.clips_without_features(backbone, fps)
            frames = sum(clip.end_s - clip.start_s for clip in clips) * fps
            size = frames * len(Stream) * (_I3D_BYTES if backbone == I3D else _OTHER_BYTES)
            steps.append(
                Step(f"features {backbone} at {fps:g} fps", len(clips), "clip", round(size))
            )
        if self.needs_poses:
            clips = self.clips_without_poses()
            seconds = sum(clip.end_s - clip.start_s for clip in clips)
            steps.append(Step(POSE, len(clips), "clip", round(seconds * _POSE_BYTES_PER_S)))
        runs = len(self.runs) - len(self.finished_runs())
        return [*steps, Step("train", runs, "run", runs * _RUN_BYTES)]


def plan_table(steps: list[Step]) -> Table:
    rows = [[step.step, counted(step.missing, step.unit), byte_size(step.bytes)] for step in steps]
    rows.append(["Total", "", byte_size(sum(step.bytes for step in steps))])
    note = "Disk figures are estimates: videos at 4 Mbit/s, and frames at their upper bound."
    return Table("Plan", ["Step", "Missing", "Disk"], rows, [note])
