import json
import shutil
import weakref

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Crop, Stream
from mlbcli.models.backbones.catalogue import find_weights
from mlbcli.models.backbones.hf_families import FAMILIES
from mlbcli.models.backbones.hf_video import Preprocessing
from tests.support.video_models import FRAMES, SIDE, reference, save_model

_COARSE = np.random.default_rng(0).integers(0, 256, (60, 3, 5, 3), np.uint8)
VIDEO = np.stack([cv2.resize(frame, (80, 45)) for frame in _COARSE])


def read(samples):
    return ((sample, VIDEO[sample % len(VIDEO)]) for sample in sorted(set(samples)))


def weights_in(folder):
    return find_weights(f"hf/{folder}", Stream.RGB, None, folder)


def load(folder, crop=Crop.CENTRE, stride=None):
    return weights_in(folder).load(crop, "cpu", stride)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def folder(tmp_path):
    return save_model("videomae", tmp_path / "model")


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)


@pytest.mark.parametrize("kind", FAMILIES)
def test_features_equal_those_of_the_model_with_its_own_processor(kind, tmp_path, request):
    save_model(kind, tmp_path)
    starts = range(3, 37, 3)
    expected = reference(kind, tmp_path, [VIDEO[start : start + FRAMES] for start in starts])
    (fast,) = load(tmp_path, stride=3).encode([range(1, 40)], read)
    assert fast.features == pytest.approx(expected, abs=0.03 * np.abs(expected).max().item())
    assert fast.positions.tolist() == [start + 1.5 for start in starts]

    request.getfixturevalue("float32")
    (exact,) = load(tmp_path, stride=3).encode([range(1, 40)], read)
    assert exact.features == pytest.approx(expected, rel=1e-3, abs=1e-4)
    (pitch,) = load(tmp_path, Crop.PITCH, 3).encode([range(1, 40)], read)
    assert pitch.features.shape == expected.shape


@pytest.mark.parametrize(
    ("crop", "seen"), [(Crop.CENTRE, []), (Crop.PITCH, [9]), (Crop.WHOLE, [9, 70])]
)
def test_the_processor_does_not_crop_a_crop_again(folder, crop, seen):
    prepare = load(folder, crop).prepare
    frames = {column: np.zeros((45, 80, 3), np.uint8) for column in (9, 70, None)}
    frames[9][:, 9] = frames[70][:, 70] = 255
    *marked, blank = prepare(list(frames.values()))
    assert [c for c, image in zip((9, 70), marked, strict=True) if (image != blank).any()] == seen


@pytest.mark.parametrize("kind", ["xclip", "videomae", "vjepa2", "timesformer"])
def test_frames_stay_on_their_device_while_they_are_prepared(kind, tmp_path):
    """A meta tensor, like a GPU's, cannot become an array. ViViT's processor copies to the CPU."""
    prepare = Preprocessing(save_model(kind, tmp_path), Crop.PITCH, torch.device("meta"))
    assert prepare(list(VIDEO[:3])).shape == (3, 3, SIDE, SIDE)


def test_overlapping_clips_share_windows_and_see_only_their_own_frames(folder, float32):
    backbone, windows = load(folder, stride=2), []
    clips = [range(0, 20), range(5, 30), range(41, 45)]
    alone = [backbone.encode([clip], read)[0] for clip in clips]
    backbone.network.register_forward_pre_hook(lambda _, given: windows.append(len(given[0])))
    for own, shared in zip(alone, backbone.encode(clips, read), strict=True):
        assert shared.features == pytest.approx(own.features, abs=2e-3)
    assert sum(windows) == len(range(0, 27, 2)) + 1
    assert alone[2].positions.tolist() == [42.5]


@pytest.mark.parametrize("stride", [1, 9])
def test_frames_are_prepared_once_and_few_are_held(folder, stride):
    backbone, made, held = load(folder, stride=stride), [], []
    prepare = backbone.prepare

    def watched(frames):
        held.append(sum(image() is not None for image in made))
        images = list(prepare(frames))
        made.extend(map(weakref.ref, images))
        return images

    backbone.prepare = watched
    (steps,) = backbone.encode([range(400)], read)
    assert len(made) == min(400, FRAMES * len(steps.features))
    assert max(held) < FRAMES


def test_identity_follows_weights_config_and_processor_and_not_the_place(folder, tmp_path):
    digests = [weights_in(folder).sha256]
    (copy := shutil.copytree(folder, tmp_path / "copy")).joinpath("README.md").touch()
    assert weights_in(copy).sha256 == digests[0]
    edit(copy / "preprocessor_config.json", image_mean=[0, 0, 0])
    edit(folder / "config.json", hidden_act="relu")
    others = copy, folder, save_model("videomae", tmp_path / "other", seed=1)
    assert len({*digests, *(weights_in(each).sha256 for each in others)}) == 4


def test_shards_and_pytorch_files_give_the_same_features(folder, tmp_path):
    def features(source):
        return load(source).encode([range(8)], read)[0].features

    expected = features(folder)
    sharded = save_model("videomae", tmp_path / "sharded", max_shard_size="20KB")
    assert np.array_equal(features(sharded), expected)
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert np.array_equal(features(folder), expected)
    next(sharded.glob("model-*")).unlink()
    with pytest.raises(MlbError, match="lacks one of their shards"):
        load(sharded)


def _drop_a_weight(folder):
    state = load_file(folder / "model.safetensors")
    save_file(
        {k: v for k, v in state.items() if "projection" not in k}, folder / "model.safetensors"
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (_drop_a_weight, "projection.bias is missing"),
        (lambda f: edit(f / "config.json", intermediate_size=8), "has another shape"),
        (lambda f: edit(f / "config.json", model_type="vit"), 'type "vit", and hf/ takes'),
        (lambda f: edit(f / "config.json", num_frames="many"), "AutoConfig|AutoModel|AutoImage"),
        (lambda f: edit(f / "preprocessor_config.json", crop_size=16), "frames of 16x16"),
        (lambda f: (f / "preprocessor_config.json").unlink(), "Save the model's processor"),
        (lambda f: (f / "config.json").unlink(), "has no config.json"),
        (lambda f: (f / "config.json").write_text("{"), "not a JSON object"),
        (lambda f: (f / "model.safetensors").write_text("cut"), "AutoModel cannot load"),
        (shutil.rmtree, "There is no folder"),
    ],
)
def test_a_bad_folder_is_refused_with_its_cause(folder, damage, cause):
    damage(folder)
    with pytest.raises(MlbError, match=cause):
        load(folder)


def test_a_models_own_code_is_not_run(folder):
    (folder / "own.py").write_text("raise SystemExit('It ran.')")
    classes = dict.fromkeys(("AutoConfig", "AutoModel", "AutoImageProcessor"), "own.Own")
    for name in ("config.json", "preprocessor_config.json"):
        edit(folder / name, auto_map=classes)
    assert type(load(folder).network).__name__ == "VideoMAEModel"
