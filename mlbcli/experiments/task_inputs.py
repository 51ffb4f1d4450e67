"""What a run is trained from, and digests that show when it has changed."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from statistics import median

import numpy as np
from numpy.typing import NDArray

from mlbcli.annotations.collection import class_order
from mlbcli.annotations.overlap import by_video
from mlbcli.core.errors import MlbError
from mlbcli.core.options import COMMITTEE, Kind, Part, SplitRule, fingerprint
from mlbcli.core.records import DONE, Clip, Event, FeatureSet
from mlbcli.core.timeline import within
from mlbcli.experiments.runs import RunSettings, Timing
from mlbcli.experiments.splits import Split, split_clips
from mlbcli.models.tasks import TAIL_S, Form, Task, task_named
from mlbcli.store.features import FeatureSets


def task_target(
    task: Task, clip: Clip, events: list[Event], classes: list[str], times_s: NDArray[np.float64]
) -> NDArray[np.float64]:
    """A value for each class; in a per-step task, for each class at each of these times."""
    if task.per_step:
        target = np.zeros((len(times_s), len(classes)))
        for event in events:
            target[within(times_s, event.start_s, event.end_s), classes.index(event.label)] = 1
        return target
    answer = task.answer(clip)
    return np.array(
        [name in answer for name in classes] if isinstance(answer, tuple) else [answer], float
    )


def steps_in_tail(clip: Clip, times_s: NDArray[np.float64]) -> int:
    return max(1, int(within(times_s, clip.end_s - TAIL_S, clip.end_s).sum()))


class TaskInputs:
    def __init__(self, sets: FeatureSets, task: Task) -> None:
        self.sets, self.task = sets, task
        self.clips = sorted(
            (clip for clip in sets.clips.values() if clip.kind in task.kinds),
            key=lambda clip: clip.clip_id,
        )

    @cached_property
    def events(self) -> dict[str, list[Event]]:
        by_clip = defaultdict(list)
        for event in self.sets.store.events.read().values() if self.task.per_step else ():
            by_clip[event.clip_id].append(event)
        return by_clip

    def annotations_digest(self, head: str) -> str:
        """The committee also learns from types and speeds, whatever its task."""
        if head != COMMITTEE:
            return self._answers_digest
        return fingerprint(self._answers_digest, [(c.pitch_type, c.speed_mph) for c in self.clips])

    @cached_property
    def _answers_digest(self) -> str:
        return fingerprint([self._facts(clip) for clip in self.clips])

    def _facts(self, clip: Clip) -> tuple[object, ...]:
        events = [(event.label, event.start_s, event.end_s) for event in self.events[clip.clip_id]]
        place = clip.clip_id, clip.kind, clip.video_id, clip.start_s, clip.end_s, clip.subset
        return *place, self.task.answer(clip), events

    def classes(self) -> list[str]:
        """Refuses a task that the annotations cannot support."""
        task = self.task
        answers = [answer for clip in self.clips if (answer := task.answer(clip))]
        used = {name for answer in answers if isinstance(answer, tuple) for name in answer}
        if not answers or (task.form is Form.SINGLE_LABEL and len(used) < 2):
            raise MlbError(
                f"The {task.name} task needs {task.needs}, which the annotations lack. See: "
                "mlb audit"
            )
        return (
            class_order(used, task.classes, self.clips) if task.open_classes else list(task.classes)
        )

    def timing(self, training: list[Clip]) -> Timing:
        lengths_s = [c.end_s - c.start_s for c in training if c.kind != Kind.NEGATIVE]
        pitches = by_video(c for c in self.sets.clips.values() if c.kind == Kind.SEGMENTED)
        offsets_s = defaultdict(list)
        for clip in training:
            video = pitches.get(clip.video_id, [])
            for event in self.events[clip.clip_id]:
                middle_s = (event.start_s + event.end_s) / 2
                after = bisect_right(video, middle_s, key=lambda pitch: pitch.start_s)
                if after and middle_s < video[after - 1].end_s:
                    offsets_s[event.label].append(middle_s - video[after - 1].start_s)
        return Timing(median(lengths_s), {k: median(each) for k, each in offsets_s.items()})

    def split(self, rule: SplitRule, games: Iterable[str]) -> Split:
        """Of the clips that have an answer. Refuses a split that could teach or test nothing."""
        self.classes()
        with_negatives = {c.video_id for c in self.sets.clips.values() if c.kind == Kind.NEGATIVE}
        whole = split_clips(self.in_games(games), rule, with_negatives)
        made = Split(
            {
                clip: part
                for clip, part in whole.parts.items()
                if self.task.answer(clip) is not None
            },
            {
                clip: why
                for clip, why in whole.dropped.items()
                if self.task.answer(clip) is not None
            },
        )
        for part in (Part.TRAIN, Part.TEST):
            if not made.clips(part):
                raise MlbError(
                    f"The split leaves no {part} clips for {self.task.name}. Mark clips that do "
                    "not overlap as training and as testing, or use --split game."
                )
        self.require_two_classes(made.clips(Part.TRAIN), "Use more games.")
        return made

    def require_two_classes(self, training: list[Clip], advice: str) -> None:
        if self.task.form is Form.SINGLE_LABEL and len(set(map(self.task.answer, training))) < 2:
            raise MlbError(
                f"The {self.task.name} task needs {self.task.needs} to learn from, and its "
                "training "
                f"clips are all of one class. {advice}"
            )

    def in_games(self, games: Iterable[str]) -> list[Clip]:
        wanted = set(games)
        return [clip for clip in self.clips if not wanted or clip.video_id in wanted]

    def features_digest(self, feature_set: FeatureSet, games: Iterable[str]) -> str:
        """Of the clips that have an answer, so that another task's clips make no run stale."""
        return self._digest(feature_set, filter(self.task.uses, self.in_games(games)))

    def _digest(self, feature_set: FeatureSet, clips: Iterable[Clip]) -> str:
        rows = (self.sets.tried_row(feature_set, clip) for clip in clips)
        return fingerprint([(row.clip_id, row.crc32) for row in rows if row and row.status == DONE])

    def migrated(self, run: RunSettings) -> RunSettings:
        """Runs of mlb 0.2 also counted the features of clips that have no answer."""
        clips = self.in_games(run.games)
        with suppress(MlbError):  # The task could not even be trained on today's annotations.
            has_others = not all(map(self.task.uses, clips))
            if has_others and run.feature_files == self._digest(run.features, clips):
                return replace(run, feature_files=self.features_digest(run.features, run.games))
        return run


def staleness(sets: FeatureSets) -> Callable[[RunSettings], bool]:
    """Tells whether a run's annotations or features have changed since it was trained."""
    inputs_of = cache(lambda task: TaskInputs(sets, task_named(task)))

    def is_stale(run: RunSettings) -> bool:
        inputs = inputs_of(run.task)
        try:
            return (
                sets.sets.get(run.features.name) != run.features
                or inputs.annotations_digest(run.head) != run.annotations
                or inputs.features_digest(run.features, run.games)
                != inputs.migrated(run).feature_files
            )
        except MlbError:  # The task could not even be trained on today's annotations.
            return True

    return is_stale
