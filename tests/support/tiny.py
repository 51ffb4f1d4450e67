"""Videos whose colour says which content and which second they show, and a backbone to match."""

import itertools
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from mlbcli.models.backbones import catalogue
from mlbcli.models.backbones.base import Steps
from mlbcli.store.manifest import Manifest
from tests.support.videos import write_video

FPS, SECONDS = 2, 32
EXTRACT = ("extract", "--fps", FPS, "--size", 32, "--no-flow", "--workers", 1)
FEATURES = ("features", "--backbone", "colour", "--fps", FPS, "--workers", 1)
COLOUR = f"colour-rgb-{FPS}"


def colours(content, times_s):
    return np.array(
        [(30 + 20 * (content % 10), 30 + 6 * t, 30 + 20 * (content // 10)) for t in times_s]
    )


def write_content(path, content):
    frames = colours(content, np.arange(SECONDS * FPS) / FPS).astype(np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, np.tile(frames[:, None, None], (1, 32, 32, 1)), FPS, "-qp", 0)


def shows(values, content, start_s):
    """Whether frames, or the features of them, are those of this content from this time on."""
    means = values.reshape(len(values), -1, 3).mean(1)
    return np.abs(means - colours(content, start_s + np.arange(len(values)) / FPS)).max() < 4


class MeanColour:
    width, min_samples = 3, 1

    def encode(self, clips, read, known=()):
        means = ([pixels.mean((0, 1)) for _, pixels in read(clip)] for clip in clips)
        return [Steps(np.float16(m), np.float64(c)) for m, c in zip(means, clips, strict=True)]


def add_backbone(monkeypatch):
    """One entry is all that a backbone needs."""
    weights = Path(__file__)
    spec = catalogue.BackboneSpec(lambda *_: MeanColour(), lambda *_: weights, width=3, stride=1)
    monkeypatch.setitem(catalogue.BACKBONES, "colour", spec)


@contextmanager
def killed_at(root, change):
    """Leaves the workspace as a kill just before its nth change of a file would have left it."""
    frozen, changes = root.with_name("frozen"), itertools.count()

    def watched(function):
        def call(*arguments, **options):
            if next(changes) == change:
                shutil.copytree(root, frozen, symlinks=True)
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        patch.setattr(Manifest, "record", watched(Manifest.record))
        yield
    if frozen.exists():
        shutil.rmtree(root)
        frozen.rename(root)
