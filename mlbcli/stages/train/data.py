"""A task's clips as the arrays that training takes."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Part, Until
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
    fps: float | None

    def __call__(self) -> NDArray[Any]:
        """A clip that lacks the window's moment is one empty frame, and gets the usual answer."""
        features = self.window.read(self.file, self.fps)
        return features if len(features) else np.zeros((1, features.shape[1]), features.dtype)


class TaskData:
    """Of one fold, or of a run that has none."""

    def __init__(self, inputs: TaskInputs, settings: RunSettings) -> None:
        self.task, (view,) = inputs.task, inputs.views(settings)
        self.classes, self.learnt = inputs.classes_of(settings)
        types = Counter(clip.pitch_type for clip in view.clips[Part.TRAIN] if clip.pitch_type)
        numbers = {name: float(number) for number, (name, _) in enumerate(types.most_common())}
        window = replace(view.window, until=settings.until)
        pitchers = {name: n for n, name in enumerate(inputs.pitchers_of(settings), 1)}
        self.examples: dict[Part, list[Example]] = {part: [] for part in Part}
        self.rows: dict[Part, Predictions] = {}
        for part, clips in ((part, clips) for part, clips in view.clips.items() if clips):
            files = [
                inputs.sets.file_of(settings.features, c, view.window.reads_tail) for c in clips
            ]
            rates = [view.rates.get(clip.clip_id) for clip in clips]
            times_s = None
            if self.task.per_step:
                times_s = list(map(window.times, map(read_times, files), rates))
            self.rows[part] = unscored_rows(inputs, clips, self.classes, times_s)
            targets = self.rows[part].targets[:, : self.learnt].astype(np.float32)
            each = (
                np.split(targets, np.cumsum([len(t) for t in times_s[:-1]], dtype=int))
                if times_s
                else targets
            )
            for clip, file, fps, target in zip(clips, files, rates, each, strict=True):
                hints = numbers.get(clip.pitch_type or "", math.nan), clip.speed_mph or math.nan
                pitcher = pitchers.get(inputs.snapshot.merged(clip).pitcher or "", 0)
                example = Example(_Reading(window, file, fps), target, hints, pitcher)
                self.examples[part].append(example)
        self.clips_unseen = self._count_unseen(settings.until) if settings.until else 0

    def _count_unseen(self, until: Until) -> int:
        unseen = {p: sum(not e.load().any() for e in own) for p, own in self.examples.items()}
        if unseen[Part.TRAIN] == len(self.examples[Part.TRAIN]):
            raise MlbError(
                f"No training clip shows {until.phrase}. Check some with: mlb pose --preview CLIP"
            )
        return sum(unseen.values())

    def test_predictions(self, logits: Floats) -> Predictions:
        logits = in_classes(logits, self.classes, self.classes, NEVER)
        return replace(
            self.rows[Part.TEST], scores=to_scores(self.task.form, logits), logits=logits
        )
