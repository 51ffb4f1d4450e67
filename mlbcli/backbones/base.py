"""What every backbone offers, and the arithmetic that they share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mlbcli.settings import Crop, Stream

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


def cropped(pixels: Pixels, stream: Stream, crop: Crop, share: float) -> Pixels:
    """A centre square spans `share` of the short side."""
    if crop is Crop.WHOLE:
        return pixels
    height, width = pixels.shape[:2] if stream is Stream.RGB else pixels.shape[1:]
    side = round(min(height, width) * share)
    rows, columns = (slice((full - side) // 2, (full + side) // 2) for full in (height, width))
    return pixels[rows, columns] if stream is Stream.RGB else pixels[:, rows, columns]


def upload(samples: list[Pixels], stream: Stream, device: torch.device) -> Tensor:
    """Samples x channels x height x width, as float32 from 0 to 255."""
    is_gpu = device.type == "cuda"
    staged = torch.empty(len(samples), *samples[0].shape, dtype=torch.uint8, pin_memory=is_gpu)
    np.stack(samples, out=staged.numpy())
    images = staged.to(device, non_blocking=is_gpu).float()
    return images.permute(0, 3, 1, 2) if stream is Stream.RGB else images


def resize(images: Tensor, size: tuple[int, int], mode: str) -> Tensor:
    if images.shape[-2:] == size:
        return images
    is_shrinking = images.shape[-1] > size[1] or images.shape[-2] > size[0]
    return functional.interpolate(images, size, mode=mode, antialias=is_shrinking)
