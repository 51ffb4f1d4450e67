"""The one planner: what some wanted runs still lack, by the manifests as they are now."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mlbcli.annotations.overlap import by_video
from mlbcli.core.errors import MlbError
from mlbcli.core.names import BALL, POSE, Crop, Stream
from mlbcli.core.options import (
    DEFAULT_SIZE,
    Encoding,
    Extraction,
    Job,
    Method,
    Posing,
    TrainRequest,
)
from mlbcli.core.records import DONE, FAILED, Clip, FeatureSet, Frames
from mlbcli.experiments.runs import WEIGHTS, RunFolder, finished_runs
from mlbcli.experiments.task_inputs import Experiments, TaskInputs
from mlbcli.models.backbones import catalogue
from mlbcli.models.backbones.hf_files import Shape
from mlbcli.models.heads.catalogue import is_gone
from mlbcli.running.selection import select_clips
from mlbcli.store.features import ball_set, pose_set
from mlbcli.store.frame_rows import FrameRows
from mlbcli.store.identity import is_fetched, video_state
from mlbcli.store.snapshot import Snapshot


@dataclass(frozen=True)
class Goal:
    # How each run's features are made. None stands for imported ones, which are used as they are.
    runs: dict[TrainRequest, Method | None]
    job: Job
    # With None, these stay as the workspace has them.
    size: int | None = None
    crop: Crop | None = None
    # Where to adopt videos from, in place of fetching them.
    folder: Path | None = None


class Plan:
    """A snapshot that is not thorough is for advice, and then failed clips count as settled."""

    def __init__(self, experiments: Experiments, goal: Goal) -> None:
        self.snapshot, self.sets = experiments.snapshot, experiments.sets
        self.inputs = experiments.inputs
        self.store, self.goal, self.frames = self.snapshot.store, goal, FrameRows(self.snapshot)
        # The clips that each method must cover.
        self.clips: dict[Method, set[Clip]] = defaultdict(set)
        for task, method in dict.fromkeys((run.task, each) for run, each in goal.runs.items()):
            if method:
                selection = replace(goal.job.selection, task=task)
                self.clips[method].update(select_clips(self.snapshot.clips.values(), selection))
        self.encodings = [method for method in self.clips if isinstance(method, Encoding)]

    def again(self) -> "Plan":
        """For the manifests as they have become."""
        return Plan(Experiments(Snapshot(self.store)), self.goal)

    @cached_property
    def sizes(self) -> dict[float, int]:
        """By rate. A size that features or frames already have is kept."""
        known = filter(None, (self.sets.sets.get(each.name) for each in self.encodings))
        stored: list[FeatureSet | Frames] = [*known, *reversed(self.frames.finished)]
        sizes = {}
        for fps in sorted({each.fps for each in self.encodings}):
            nearest = min(stored, key=lambda each: each.fps != fps, default=None)
            sizes[fps] = self.goal.size or (nearest and nearest.size) or DEFAULT_SIZE
        return sizes

    @cached_property
    def lacking_features(self) -> dict[Encoding, set[Clip]]:
        lacking = {}
        for wanted in self.encodings:
            known = self.sets.sets.get(wanted.name)
            settings = known and (self.sizes[wanted.fps], self.goal.crop or known.crop)
            suits = known and (known.size, known.crop) == settings
            lacking[wanted] = self._unsettled(wanted, known if suits else None)
        return lacking

    @cached_property
    def lacking_poses(self) -> dict[Posing, set[Clip]]:
        is_for_ball = any(run.features == BALL for run in self.goal.runs)
        name, set_of = (BALL, ball_set) if is_for_ball else (POSE, pose_set)
        # An earlier version's set serves while it is whole. Adding to it starts today's instead.
        return {
            m: self._unsettled(m, self.sets.sets.get(name)) and self._unsettled(m, set_of(m))
            for m in self.clips
            if isinstance(m, Posing)
        }

    def _unsettled(self, method: Method, known: FeatureSet | None) -> set[Clip]:
        settled = self.sets.settled(known) if known else set()
        clips = {clip for clip in self.clips[method] if clip.clip_id not in settled}
        if self.snapshot.thorough:
            return clips

        def has_failed(clip: Clip) -> bool:
            rows = (
                self.snapshot.videos[clip.video_id],
                known and self.sets.tried_row(known, clip),
                self.frames.tried_row(clip, method.fps) if method in self.encodings else None,
            )
            return any(row and row.status == FAILED for row in rows)

        return {clip for clip in clips if not has_failed(clip)}

    @cached_property
    def lacking_frames(self) -> dict[Extraction, set[Clip]]:
        """Frames that have already become features are not needed again."""
        lacking = {}
        for fps, size in self.sizes.items():
            wanted: dict[Stream, set[Clip]] = {stream: set() for stream in Stream}
            for features, clips in self.lacking_features.items():
                if features.fps == fps:
                    wanted[features.stream] |= clips
            # Extracting flow gives the pictures too.
            wanted[Stream.RGB] -= wanted[Stream.FLOW]
            streams = {f.stream for f in self.lacking_features if f.fps == fps}
            for stream in (Stream.FLOW, Stream.RGB):
                request = Extraction(fps, size, flow=stream is Stream.FLOW)
                clips = {c for c in wanted[stream] if not self.frames.is_finished(c, request)}
                if clips or stream is (Stream.FLOW if Stream.FLOW in streams else Stream.RGB):
                    lacking[request] = clips
        return lacking

    @cached_property
    def lacking_video(self) -> dict[str, list[Clip]]:
        """By video, the clips that must be decoded and cannot be yet."""
        needed = set().union(*self.lacking_frames.values(), *self.lacking_poses.values())
        lacking = {}
        for video_id, clips in by_video(needed).items():
            video = self.snapshot.videos[video_id]
            is_indexed = self.store.frame_index_path(video).exists()
            is_ready = is_indexed and video_state(self.store.root, video) == DONE
            if absent := [clip for clip in clips if not (is_ready and is_fetched(video, clip))]:
                lacking[video_id] = absent
        return lacking

    @property
    def lacks_data(self) -> bool:
        return any(self.lacking_features.values()) or any(self.lacking_poses.values())

    def finished_runs(self) -> dict[TrainRequest, str]:
        """The names of the wanted runs that exist, for the features as they are now."""
        names, folders = {}, finished_runs(self.store.root)
        for run in self.goal.runs:
            with suppress(MlbError):  # Its features are not there, or training will refuse it.
                inputs, features = self.inputs(run.task), self.sets.named(run.features or "")
                if is_gone(run.head):
                    same = _of_gone_head(inputs, run, features, folders)
                else:
                    settings = inputs.settings_for(run, features)
                    same = next((f for f in folders if inputs.is_run_of(f, settings)), None)
                if same:
                    names[run] = same.name
        return names

    def own_weights(self, wanted: Encoding) -> Path | None:
        """A set that was begun with a user's weights goes on with them."""
        known = self.sets.sets.get(wanted.name)
        return catalogue.remembered(known.weights, self.store.weights_folder) if known else None

    def shape(self, wanted: Encoding) -> Shape | None:
        return catalogue.backbone_named(wanted.backbone).shape(self.own_weights(wanted))

    def job_for(self, clips: Iterable[Clip]) -> Job:
        chosen = list(clips)
        selection = replace(
            self.goal.job.selection,
            kinds=tuple({clip.kind for clip in chosen}),
            clip_ids=frozenset(clip.clip_id for clip in chosen),
        )
        return replace(self.goal.job, selection=selection)


def _of_gone_head(
    inputs: TaskInputs, run: TrainRequest, features: FeatureSet, folders: list[RunFolder]
) -> RunFolder | None:
    """With no source to compare, the newest run of any version of the head will do."""
    same = [
        folder
        for folder in folders
        if (source := folder.card.settings.head_source)
        and inputs.is_run_of(folder, inputs.settings_for(run, features, source))
    ]
    return max(same, key=lambda folder: (folder.path / WEIGHTS).stat().st_mtime, default=None)
