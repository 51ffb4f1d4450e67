"""A task's clips as the arrays that training takes."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.annotations.overlap import Coverage
from mlbcli.core.errors import MlbError
from mlbcli.core.options import Kind, Part, SplitRule
from mlbcli.core.progress import counted
from mlbcli.core.records import Clip, Features
from mlbcli.experiments.runs import Predictions, RunSettings
from mlbcli.experiments.task_inputs import TaskInputs, steps_in_tail, task_target
from mlbcli.models.training.examples import Example
from mlbcli.store.feature_files import read_features, read_times
from mlbcli.store.files import is_intact


@dataclass(frozen=True)
class _Item:
    clip: Clip
    file: Path
    # Whether to read the features of the clip's last seconds, which I3D computed on their own.
    tail: bool


class TaskData:
    def __init__(self, inputs: TaskInputs, settings: RunSettings) -> None:
        self.inputs, self.task, self.name = inputs, inputs.task, settings.features.name
        self.repair = inputs.sets.command(self.name)
        self.classes = inputs.classes()
        split = inputs.split(SplitRule(settings.split), settings.games)
        self.dropped = dict(Counter(split.dropped.values()))

        self.unanswered = sum(self.task.answer(c) is None for c in inputs.in_games(settings.games))

        rows = inputs.sets.current(settings.features)
        equal_lengths = Kind.NEGATIVE in self.task.kinds and settings.split != SplitRule.RELEASED
        self.items: dict[Part, list[_Item]] = {part: [] for part in Part}
        self.missing = {part.value: 0 for part in Part}
        for clip in (clip for clip in inputs.clips if clip in split.parts):
            if row := rows.get(clip.clip_id):
                tail = equal_lengths and settings.features.sees_context
                self.items[split.parts[clip]].append(_Item(clip, self._file(row, tail), tail))
            else:
                self.missing[split.parts[clip]] += 1
        for part in (Part.TRAIN, Part.TEST):
            if not self.items[part]:
                raise MlbError(
                    f'"{self.name}" covers none of the {counted(self.missing[part], "clip")} in '
                    f"the {part} part of {self.task.name}. Run: {self.repair}"
                )
        inputs.require_two_classes(self.clips(Part.TRAIN), f"Cover more clips: {self.repair}")
        everything = [item for items in self.items.values() for item in items]
        tails = (steps_in_tail(i.clip, read_times(i.file, i.tail)) for i in everything)
        self.tail_steps = min(tails) if equal_lengths else None

    def _file(self, row: Features, tail: bool) -> Path:
        root = self.inputs.sets.store.root
        if not is_intact(root, row):
            raise MlbError(f"{row.path} is missing or damaged. Repair it: {self.repair}")
        if tail and not row.has_tail:
            raise MlbError(
                f'"{self.name}" was made before negatives were indexed. Run: {self.repair}'
            )
        return root / row.path

    def clips(self, part: Part) -> list[Clip]:
        return [item.clip for item in self.items[part]]

    def test_clips_overlapping_training(self) -> int:
        return len(
            Coverage(self.clips(Part.TRAIN) + self.clips(Part.VALIDATION)).touching(
                self.clips(Part.TEST)
            )
        )

    def examples(self, part: Part) -> list[Example]:
        counts = Counter(clip.pitch_type for clip in self.clips(Part.TRAIN) if clip.pitch_type)
        numbers = {name: float(number) for number, (name, _) in enumerate(counts.most_common())}
        return [
            Example(
                partial(self._load, item),
                self._target(item).astype(np.float32),
                (
                    numbers.get(item.clip.pitch_type or "", math.nan),
                    item.clip.speed_mph or math.nan,
                ),
            )
            for item in self.items[part]
        ]

    def _load(self, item: _Item) -> NDArray[Any]:
        features = read_features(item.file, item.tail)
        return features[-self.tail_steps :].copy() if self.tail_steps else features

    def _target(self, item: _Item) -> NDArray[np.float64]:
        times_s = read_times(item.file) if self.task.per_step else np.empty(0)
        events = self.inputs.events[item.clip.clip_id]
        return task_target(self.task, item.clip, events, self.classes, times_s)

    def test_predictions(self, logits: NDArray[np.float64]) -> Predictions:
        items = self.items[Part.TEST]
        targets = [np.atleast_2d(self._target(item)) for item in items]
        ids = np.array([(item.clip.clip_id, item.clip.video_id) for item in items], object)
        clip_ids, video_ids = ids.repeat(list(map(len, targets)), axis=0).T
        times_s = (
            np.concatenate([read_times(item.file) for item in items])
            if self.task.per_step
            else None
        )
        return Predictions(clip_ids, video_ids, times_s, logits, np.vstack(targets))
