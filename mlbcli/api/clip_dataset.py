"""A workspace's clips as a PyTorch dataset."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from mlbcli.api.workspace import Workspace
from mlbcli.core.errors import MlbError
from mlbcli.core.options import DEFAULT_FPS, Kind, Part, SplitRule, Stream, rounded_rate
from mlbcli.core.progress import counted
from mlbcli.core.records import Clip
from mlbcli.experiments.task_inputs import TaskInputs, steps_in_tail, task_target
from mlbcli.models.heads.masking import mask_of
from mlbcli.models.tasks import task_named
from mlbcli.store.features import FeatureSets
from mlbcli.store.frames import StoredFrames, chunk_ids
from mlbcli.store.layout import Store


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
    """The clips of one part of a split, exactly as `mlb train` divides them.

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
        store = Store(workspace.root)
        sets = FeatureSets(store, store.indexed_clips())
        inputs = TaskInputs(sets, task_named(task))
        self.classes = inputs.classes()
        parts = inputs.split(SplitRule(split), ()).parts
        wanted = [clip for clip in inputs.clips if parts.get(clip) == part]
        present, command = self._present(sets, wanted)
        self.missing = [clip.clip_id for clip in wanted if clip.clip_id not in present]
        if self.missing and not skip_missing:
            raise MlbError(
                f"{counted(len(self.missing), 'clip')} of {len(wanted):,} in the {part} part lack "
                f'"{source}". Run {command}, or pass skip_missing=True.'
            )
        self._clips = [clip for clip in wanted if clip.clip_id in present]
        self.clip_ids = [clip.clip_id for clip in self._clips]
        self._events = {clip.clip_id: inputs.events[clip.clip_id] for clip in self._clips}
        # Pitch clips are longer than negatives, which would give their class away.
        self._tail_only = Kind.NEGATIVE in inputs.task.kinds and split != SplitRule.RELEASED
        known = sets.sets.get(source)
        if self._tail_only and known and known.sees_context:
            raise MlbError(
                f'"{source}" shows how long a clip is. Use mlb train, or other features.'
            )

    def _present(self, sets: FeatureSets, clips: list[Clip]) -> tuple[set[str], str]:
        if self.source not in list(Stream):
            return set(sets.current(sets.named(self.source))), sets.command(self.source)
        stored, present = StoredFrames(sets.store, sets.videos), set()
        for clip in clips:
            with suppress(MlbError):
                chunk_ids(stored.row(clip, self.fps), Stream(self.source))
                present.add(clip.clip_id)
        return present, f"mlb extract --fps {self.fps:g}"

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
            values = workspace.features(clip.clip_id, self.source)
            times_s = workspace.feature_times(clip.clip_id, self.source)
        if self._tail_only:
            values = values[-steps_in_tail(clip, times_s) :]
        target = task_target(task, clip, self._events[clip.clip_id], self.classes, times_s)
        tensor = torch.from_numpy(values)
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
