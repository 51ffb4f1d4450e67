"""A task's clips as the arrays that training takes."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.names import Part
from mlbcli.experiments.new_runs import NEVER, in_classes, unscored_rows
from mlbcli.experiments.runs import Predictions, RunSettings
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.experiments.task_view import Window
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.models.metrics.scores import to_scores
from mlbcli.models.training.examples import Example
from mlbcli.store.feature_files import read_times


@dataclass(frozen=True)
class _Reading:
    """Equal readings share their memory, across the runs and folds of a sweep."""

    window: Window
    file: Path

    def __call__(self) -> NDArray[Any]:
        return self.window.read(self.file)


class TaskData:
    """Of one fold, or of a run that has none."""

    def __init__(self, inputs: TaskInputs, settings: RunSettings) -> None:
        self.task, (view,) = inputs.task, inputs.views(settings)
        self.classes, self.learnt = inputs.classes_of(settings)
        types = Counter(clip.pitch_type for clip in view.clips[Part.TRAIN] if clip.pitch_type)
        numbers = {name: float(number) for number, (name, _) in enumerate(types.most_common())}
        self.examples: dict[Part, list[Example]] = {part: [] for part in Part}
        self.rows: dict[Part, Predictions] = {}
        for part, clips in ((part, clips) for part, clips in view.clips.items() if clips):
            files = [
                inputs.sets.file_of(settings.features, c, view.window.reads_tail) for c in clips
            ]
            times_s = list(map(read_times, files)) if self.task.per_step else None
            self.rows[part] = unscored_rows(inputs, clips, self.classes, times_s)
            targets = self.rows[part].targets[:, : self.learnt].astype(np.float32)
            each = (
                np.split(targets, np.cumsum([len(t) for t in times_s[:-1]], dtype=int))
                if times_s
                else targets
            )
            for clip, file, target in zip(clips, files, each, strict=True):
                hints = numbers.get(clip.pitch_type or "", math.nan), clip.speed_mph or math.nan
                self.examples[part].append(Example(_Reading(view.window, file), target, hints))

    def test_predictions(self, logits: Floats) -> Predictions:
        logits = in_classes(logits, self.classes, self.classes, NEVER)
        return replace(
            self.rows[Part.TEST], scores=to_scores(self.task.form, logits), logits=logits
        )
