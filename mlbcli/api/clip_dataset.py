"""A workspace's clips as a PyTorch dataset."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from mlbcli.api.workspace import Workspace
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Part, SplitRule, Stream
from mlbcli.core.options import DEFAULT_FPS, rounded_rate
from mlbcli.core.progress import counted
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.experiments.task_view import task_target
from mlbcli.models.heads.masking import mask_of
from mlbcli.models.tasks import task_named
from mlbcli.store.features import FeatureSets
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot


class Sample(NamedTuple):
    """`values` has time first. `target` has a value for each class; in `detect`, at each step."""

    values: Tensor
    target: Tensor
    clip_id: str


class Batch(NamedTuple):
    values: Tensor
    mask: Tensor
    targets: Tensor
    clip_ids: list[str]


class ClipDataset(Dataset[Sample]):
    """The clips of one part of a split, exactly as `mlb train` divides and cuts them.

    `source` is "rgb", "flow" or the name of a feature set. Clips that lack it are an error, unless
    `skip_missing` is set; they are then listed in `missing`.
    """

    def __init__(
        self,
        workspace: Workspace,
        source: str = "rgb",
        part: str = "train",
        *,
        task: str = "activity",
        split: str = "clean",
        fps: float = DEFAULT_FPS,
        transform: Callable[[Tensor], Tensor] | None = None,
        skip_missing: bool = False,
    ) -> None:
        for value, choices in ((part, Part), (split, SplitRule)):
            if value not in list(choices):
                raise MlbError(f'Unknown name "{value}". Use one of: {", ".join(choices)}.')
        self.workspace, self.source, self.transform = workspace, source, transform
        self.task_name, self.fps = task, rounded_rate(fps)
        sets, rule = FeatureSets(Snapshot(Store(workspace.root))), SplitRule(split)
        inputs = TaskInputs(sets, task_named(task))
        self.classes, _ = inputs.classes(inputs.split(rule, ()))
        if source in list(Stream):
            view = inputs.view_of_frames(Stream(source), self.fps, rule)
            command = f"mlb extract --fps {self.fps:g}"
        else:
            view, command = inputs.view(sets.named(source), rule, ()), sets.command(source)
        self._clips, self._window = view.clips[Part(part)], view.window
        self._rates = view.rates
        self.clip_ids = [clip.clip_id for clip in self._clips]
        self.missing = [clip.clip_id for clip in view.missing[Part(part)]]
        if self.missing and not skip_missing:
            raise MlbError(
                f"{counted(len(self.missing), 'clip')} of {len(self) + len(self.missing):,} in the "
                f'{part} part lack "{source}". Run {command}, or pass skip_missing=True.'
            )
        self._events = {clip.clip_id: inputs.events[clip.clip_id] for clip in self._clips}

    def __len__(self) -> int:
        return len(self._clips)

    def __getitem__(self, index: int) -> Sample:
        clip, task, workspace = self._clips[index], task_named(self.task_name), self.workspace
        values: NDArray[Any]
        if self.source in list(Stream):
            read = workspace.frames if self.source == Stream.RGB else workspace.flow
            values = read(clip.clip_id, self.fps)
            times_s = workspace.frame_times(clip.clip_id, self.fps)[: len(values)]
        else:
            of_task = task.name if self._window.reads_tail else None
            values = workspace.features(clip.clip_id, self.source, of_task)
            times_s = workspace.feature_times(clip.clip_id, self.source)
            if fps := self._rates.get(clip.clip_id):
                values = self._window.skeletons(np.asarray(values), fps)
                times_s = self._window.times(times_s, fps)
        target = task_target(task, clip, self.classes, self._events[clip.clip_id], times_s)
        tensor = torch.from_numpy(self._window.cut(values))
        return Sample(
            self.transform(tensor) if self.transform else tensor,
            torch.from_numpy(target.astype(np.float32)),
            clip.clip_id,
        )

    @staticmethod
    def collate(samples: Sequence[Sample]) -> Batch:
        """Pads in time. The mask is true on real steps, as every head expects."""
        values, targets, clip_ids = map(list, zip(*samples, strict=True))
        padded = pad_sequence(values, batch_first=True), pad_sequence(targets, batch_first=True)
        return Batch(padded[0], mask_of(values), padded[1], clip_ids)
