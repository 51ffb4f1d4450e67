"""Clips as padded batches, read from disk as they are needed."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mlbcli.models.heads.masking import mask_of

# Features are cached up to these bytes, or this share of a GPU's free memory. The rest stay in
# their files, so memory does not grow with the dataset.
CPU_CACHE_BYTES = 1_500_000_000
GPU_CACHE_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Example:
    load: Callable[[], NDArray[Any]]
    # Classes, or steps x classes.
    target: NDArray[np.float32]
    # The number of the clip's pitch type, and its speed; NaN where they are not known.
    hints: tuple[float, float] = (math.nan, math.nan)
    # The pitcher's number, from 1. With 0, the model does not know him.
    pitcher: int = 0


@dataclass(frozen=True)
class Batch:
    features: Tensor
    mask: Tensor
    targets: Tensor
    hints: Tensor
    pitchers: Tensor
    # The places of the valid steps. Indexing by the mask would make the CPU wait for a GPU.
    valid: Tensor

    def rows(self, values: Tensor) -> Tensor:
        """Logits or targets as rows x classes, without padding."""
        return values.flatten(0, 1).index_select(0, self.valid) if values.ndim == 3 else values


class Loader:
    """Examples whose `load` is equal share their features. `sharers` loaders share the memory."""

    def __init__(self, device: torch.device, sharers: int = 1) -> None:
        self.device = device
        self.cache: dict[object, Tensor] = {}
        self.room = CPU_CACHE_BYTES
        if device.type == "cuda":
            self.room = int(torch.cuda.mem_get_info(device)[0] * GPU_CACHE_SHARE)
        self.room //= sharers

    def features(self, example: Example) -> Tensor:
        if (features := self.cache.get(example.load)) is None:
            features = torch.from_numpy(example.load()).to(self.device)
            if features.nbytes <= self.room:
                self.room -= features.nbytes
                self.cache[example.load] = features
        return features

    def batches(self, examples: Sequence[Example], size: int) -> Iterator[Batch]:
        for first in range(0, len(examples), size):
            chosen = examples[first : first + size]
            clips = [self.features(example) for example in chosen]
            if len({clip.dtype for clip in clips}) > 1:
                clips = [clip.float() for clip in clips]
            mask = mask_of(clips)
            targets = pad_sequence([torch.from_numpy(e.target) for e in chosen], batch_first=True)
            hints = torch.tensor([example.hints for example in chosen])
            pitchers = torch.tensor([example.pitcher for example in chosen])
            small = mask, targets, hints, pitchers, mask.flatten().nonzero()[:, 0]
            uploaded = (tensor.to(self.device, non_blocking=True) for tensor in small)
            yield Batch(pad_sequence(clips, batch_first=True), *uploaded)
