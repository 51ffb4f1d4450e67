"""What every backbone offers, and the arithmetic that they share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mlbcli.settings import Crop

Pixels = NDArray[np.uint8]
# Gives each wanted sample in order: height x width x RGB, or 2 x height x width flow levels.
Reader = Callable[[Iterable[int]], Iterator[tuple[int, Pixels]]]


@dataclass(frozen=True)
class Steps:
    """One clip's features. A position is a sample number, perhaps between two samples."""

    features: NDArray[np.float16]
    positions: NDArray[np.float64]


class Backbone(Protocol):
    width: int
    min_samples: int

    def encode(self, clips: list[range], read: Reader) -> list[Steps]:
        """The features of clips, given as ranges of samples. None sees another's frames."""


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has it; elsewhere it would be slower."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def cropped(planes: Pixels, crop: Crop, share: float) -> Pixels:
    """Of channels x height x width. A centre square spans `share` of the short side."""
    if crop is Crop.WHOLE:
        return planes
    _, height, width = planes.shape
    side = round(min(height, width) * share)
    top, left = (height - side) // 2, (width - side) // 2
    return planes[:, top : top + side, left : left + side]


def resize(images: Tensor, size: tuple[int, int], mode: str) -> Tensor:
    if images.shape[-2:] == size:
        return images
    is_shrinking = images.shape[-1] > size[1] or images.shape[-2] > size[0]
    return functional.interpolate(images, size, mode=mode, antialias=is_shrinking)
