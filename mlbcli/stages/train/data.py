"""A task's clips as the arrays that training takes."""

import math
from collections import Counter
from functools import partial

import numpy as np

from mlbcli.annotations.overlap import Coverage
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Part
from mlbcli.core.progress import counted
from mlbcli.core.records import Clip
from mlbcli.experiments.runs import Predictions, RunSettings
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.experiments.task_view import task_target
from mlbcli.experiments.trained import for_all_classes
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.models.training.examples import Example
from mlbcli.store.feature_files import read_times


class TaskData:
    def __init__(self, inputs: TaskInputs, settings: RunSettings) -> None:
        self.inputs, self.task, features = inputs, inputs.task, settings.features
        self.classes, self.learnt = inputs.classes(inputs.split(settings.split, settings.games))
        self.view = view = inputs.view(features, settings.split, settings.games)
        repair = inputs.sets.command(features.name)
        for part in (Part.TRAIN, Part.TEST):
            if not view.clips[part]:
                lacking = counted(len(view.missing[part]), "clip")
                raise MlbError(
                    f'"{features.name}" covers none of the {lacking} in the {part} part of '
                    f"{self.task.name}. Run: {repair}"
                )
        inputs.check_training(view.clips[Part.TRAIN], f"Cover more clips: {repair}")
        self.files = {
            clip: inputs.sets.file_of(features, clip, view.window.reads_tail)
            for clips in view.clips.values()
            for clip in clips
        }

    def test_clips_overlapping_training(self) -> int:
        merged = self.inputs.snapshot.merged
        training, validation, test = (map(merged, self.view.clips[part]) for part in Part)
        return len(Coverage([*training, *validation]).touching(test))

    def examples(self, part: Part) -> list[Example]:
        counts = Counter(c.pitch_type for c in self.view.clips[Part.TRAIN] if c.pitch_type)
        numbers = {name: float(number) for number, (name, _) in enumerate(counts.most_common())}
        return [
            Example(
                partial(self.view.window.read, self.files[clip]),
                self._target(clip)[..., : self.learnt].astype(np.float32),
                (numbers.get(clip.pitch_type or "", math.nan), clip.speed_mph or math.nan),
            )
            for clip in self.view.clips[part]
        ]

    def _target(self, clip: Clip) -> Floats:
        times_s = read_times(self.files[clip]) if self.task.per_step else None
        return task_target(self.task, clip, self.classes, self.inputs.events[clip.clip_id], times_s)

    def targets(self, part: Part) -> list[Floats]:
        return [np.atleast_2d(self._target(clip)) for clip in self.view.clips[part]]

    def test_predictions(self, logits: Floats) -> Predictions:
        clips, targets = self.view.clips[Part.TEST], self.targets(Part.TEST)
        ids = [(clip.clip_id, clip.video_id) for clip in map(self.inputs.snapshot.merged, clips)]
        clip_ids, video_ids = np.array(ids, object).repeat(list(map(len, targets)), axis=0).T
        times_s = None
        if self.task.per_step:
            times_s = np.concatenate([read_times(self.files[clip]) for clip in clips])
        logits = for_all_classes(logits, self.classes)
        return Predictions(clip_ids, video_ids, times_s, logits, np.vstack(targets))
