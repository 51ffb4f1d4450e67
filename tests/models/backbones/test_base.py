from pathlib import Path

import numpy as np
import pytest
import torch

from mlbcli.core.names import Crop, Stream
from mlbcli.models.backbones import base, catalogue
from mlbcli.models.backbones.base import Batching, crop_window
from tests.support.scenes import drifting


@pytest.mark.parametrize(
    ("frame", "columns"),
    [
        ((256, 454), (45, 350)),
        ((720, 1280), (128, 986)),
        ((480, 640), (0, 550)),
        ((64, 36), (0, 36)),
    ],
)
def test_the_pitch_crop_of_wide_old_and_upright_frames(frame, columns):
    assert crop_window(*frame, Crop.PITCH, 0.875) == (slice(0, frame[0]), slice(*columns))


@pytest.mark.parametrize(("memory", "batch"), [(80e9, 256), (8e9, 256), (4e9, 128)])
def test_a_small_gpu_starts_with_a_small_batch(monkeypatch, memory, batch):
    monkeypatch.setattr(base, "gpu_memory", lambda device: memory)
    assert Batching(torch.device("cuda:0"), 8, 256).size == batch


@pytest.mark.parametrize("name", ["timm/resnet18.a1_in1k", "i3d"])
def test_a_batch_that_runs_out_of_memory_is_halved_until_it_fits(name, request, monkeypatch):
    file = request.getfixturevalue("i3d_weights") if name == "i3d" else None
    backbone = catalogue.find_weights(name, Stream.RGB, file, Path()).load(Crop.PITCH, "cpu")
    frames = drifting(12, 36, 64)[..., None].repeat(3, axis=-1)
    real_upload = base.upload

    def encode(room):
        def upload(samples, *arguments):
            if len(samples) > room:
                raise torch.OutOfMemoryError
            return real_upload(samples, *arguments)

        monkeypatch.setattr(base, "upload", upload)
        (steps,) = backbone.encode([range(12)], lambda wanted: ((n, frames[n]) for n in wanted))
        return steps.features.astype(float)

    roomy = encode(100)
    assert np.linalg.norm(encode(3) - roomy) < 0.02 * np.linalg.norm(roomy)
    assert backbone.batching.size == 2
    with pytest.raises(torch.OutOfMemoryError):
        encode(0)
