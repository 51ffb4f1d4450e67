"""The one planner: what some wanted runs still lack, by the manifests as they are now."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from mlbcli.annotations.overlap import by_video
from mlbcli.core.options import DEFAULT_SIZE, POSE, Crop, Extraction, Job, Kind, Posing, Stream
from mlbcli.core.records import DONE, FAILED, Clip, FeatureSet, Frames
from mlbcli.experiments.runs import finished_runs
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.models.backbones import catalogue
from mlbcli.models.tasks import task_named
from mlbcli.running.selection import select_clips
from mlbcli.stages.train.stage import TrainRequest, run_settings
from mlbcli.store.features import FeatureSets, set_name
from mlbcli.store.files import is_intact, is_present
from mlbcli.store.frame_rows import FrameRows
from mlbcli.store.origin import video_is_unchanged
from mlbcli.store.videos import is_fetched


@dataclass(frozen=True)
class Computed:
    """A feature set that a backbone makes."""

    backbone: str
    stream: Stream
    fps: float

    @property
    def name(self) -> str:
        return set_name(self.backbone, self.stream, self.fps)


# How a run's features come about. None stands for imported ones, which are used as they are.
Recipe = Computed | Posing | None


@dataclass(frozen=True)
class Goal:
    runs: dict[TrainRequest, Recipe]
    job: Job
    # With None, these stay as the workspace has them.
    size: int | None = None
    crop: Crop | None = None
    # Where to adopt videos from, in place of fetching them.
    folder: Path | None = None


class Plan:
    """With `for_advice`, failed clips count as settled, and no file's content is checked."""

    def __init__(self, sets: FeatureSets, goal: Goal, for_advice: bool = False) -> None:
        self.sets, self.store, self.goal, self.for_advice = sets, sets.store, goal, for_advice
        self.is_stored = is_present if for_advice else is_intact
        self.frames = FrameRows(self.store, sets.videos, self.is_stored)
        self.inputs = cache(lambda task: TaskInputs(sets, task_named(task)))
        # The clips that each recipe must cover.
        self.clips: dict[Computed | Posing, set[Clip]] = defaultdict(set)
        for task, recipe in dict.fromkeys((run.task, each) for run, each in goal.runs.items()):
            if recipe:
                selection = replace(goal.job.selection, task=task)
                self.clips[recipe].update(select_clips(sets.clips.values(), selection))

    def again(self) -> "Plan":
        """For the manifests as they have become."""
        return Plan(FeatureSets(self.store, self.store.indexed_clips()), self.goal)

    @cached_property
    def sizes(self) -> dict[float, int]:
        """By rate. A size that features or frames already have is kept."""
        sizes = {}
        extracted = [row for row in self.frames.rows.values() if row.status == DONE]
        for fps in sorted({each.fps for each in self.clips if isinstance(each, Computed)}):
            names = (each.name for each in self.clips if isinstance(each, Computed))
            known = [self.sets.sets[name] for name in names if name in self.sets.sets]
            stored: list[FeatureSet | Frames] = [*known, *reversed(extracted)]
            nearest = min(stored, key=lambda each: each.fps != fps, default=None)
            sizes[fps] = self.goal.size or (nearest and nearest.size) or DEFAULT_SIZE
        return sizes

    @cached_property
    def lacking_features(self) -> dict[Computed, set[Clip]]:
        return {
            wanted: self._without_features(wanted, clips)
            for wanted, clips in self.clips.items()
            if isinstance(wanted, Computed)
        }

    def _without_features(self, wanted: Computed, clips: set[Clip]) -> set[Clip]:
        known = self.sets.sets.get(wanted.name)
        settled: set[str] = set()
        if known and known.size == self.sizes[wanted.fps] and self.goal.crop in (None, known.crop):
            settled = self.sets.finished(known, self.is_stored) | self._failed_in(known)
        lacking = {clip for clip in clips if clip.clip_id not in settled}
        if self.for_advice:
            lacking -= {clip for clip in lacking if self.frames.has_failed(clip, wanted.fps)}
        return self._unless_video_failed(lacking)

    def _failed_in(self, known: FeatureSet) -> set[str]:
        rows = self.sets.tried(known) if self.for_advice else {}
        return {clip_id for clip_id, row in rows.items() if row.status == FAILED}

    def _unless_video_failed(self, clips: set[Clip]) -> set[Clip]:
        if not self.for_advice:
            return clips
        # A replaced file reads as failed too, but it has yet to be tried.
        failed = {key for key, row in self.store.videos.read().items() if row.status == FAILED}
        return {clip for clip in clips if clip.video_id not in failed}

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
    def lacking_poses(self) -> dict[Posing, set[Clip]]:
        """A clip with no pitcher has a file too, and is not tried again."""
        settled: set[str] = set()
        if known := self.sets.sets.get(POSE):
            settled = self._failed_in(known) | {
                clip_id
                for clip_id, row in self.sets.tried(known).items()
                if row.size_bytes and self.is_stored(self.store.root, replace(row, status=DONE))
            }
        return {
            wanted: self._unless_video_failed({c for c in clips if c.clip_id not in settled})
            for wanted, clips in self.clips.items()
            if isinstance(wanted, Posing)
        }

    @cached_property
    def lacking_video(self) -> dict[str, list[Clip]]:
        """By video, the clips that must be decoded and cannot be yet."""
        needed = set().union(*self.lacking_frames.values(), *self.lacking_poses.values())
        lacking = {}
        for video_id, clips in by_video(needed).items():
            video = self.sets.videos[video_id]
            is_ready = (
                video.status == DONE
                and video_is_unchanged(self.store.root, video)
                and self.store.frame_index_path(video).exists()
            )
            if absent := [clip for clip in clips if not (is_ready and is_fetched(video, clip))]:
                lacking[video_id] = absent
        return lacking

    @property
    def lacks_data(self) -> bool:
        return any(self.lacking_features.values()) or any(self.lacking_poses.values())

    def finished_runs(self) -> dict[TrainRequest, str]:
        """The names of the wanted runs that exist, for the features as they are now."""
        finished = [
            (self.inputs(folder.card.settings.task).migrated(folder.card.settings), folder.name)
            for folder in finished_runs(self.store.root)
        ]
        names: dict[TrainRequest, str] = {}
        for run in self.goal.runs:
            if known := self.sets.sets.get(run.features or ""):
                wanted = run_settings(self.inputs(run.task), run, known)
                if name := next((name for made, name in finished if made == wanted), None):
                    names[run] = name
        return names

    def own_weights(self, wanted: Computed) -> Path | None:
        """A set that was begun with a user's weights goes on with them."""
        known = self.sets.sets.get(wanted.name)
        return catalogue.remembered(known.weights, self.store.weights_folder) if known else None

    def job_for(self, clips: Iterable[Clip]) -> Job:
        chosen = list(clips)
        selection = replace(
            self.goal.job.selection,
            kinds=tuple({Kind(clip.kind) for clip in chosen}),
            clip_ids=frozenset(clip.clip_id for clip in chosen),
        )
        return replace(self.goal.job, selection=selection)
