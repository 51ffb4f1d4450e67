import numpy as np
import pytest
from safetensors.torch import load_file, save_file

from mlbcli.core.names import Stream
from mlbcli.models.backbones.catalogue import find_weights
from mlbcli.models.backbones.per_frame import PerFrameBackbone
from mlbcli.store.feature_files import read_features
from tests.support.videos import draw_numbers, write_video

RESNET = "timm/resnet18.a1_in1k"
RGB, FLOW = f"{RESNET}-rgb-25", f"{RESNET}-flow-25"
SMALL = ("--size", 32, "--workers", 1)


@pytest.fixture
def tiny_i3d_input(monkeypatch):
    monkeypatch.setattr("mlbcli.models.backbones.i3d.CROP_SIDE", 32)
    monkeypatch.setattr("mlbcli.models.backbones.i3d.SHORT_SIDE", 32)


def test_the_step_that_sees_a_flash_has_its_time(mlb, tmp_path):
    frames = draw_numbers(1).repeat(180, axis=0)
    frames[113:118] = 255  # Around 1.92 s.
    mlb.adopt(write_video(tmp_path / "v.mp4", frames, "60000/1001"), a=(1.3, 2.5))
    mlb("extract", *SMALL, "--no-flow")
    mlb("features", "--backbone", RESNET)
    features, times_s = mlb.workspace.features("a", RGB), mlb.workspace.feature_times("a", RGB)
    assert times_s == pytest.approx(np.arange(33, 63, 3) / 25)
    assert times_s[np.linalg.norm(features - features[0], axis=1).argmax()] == pytest.approx(1.92)
    assert "No flow is extracted" in mlb("features", "--stream", "flow", status=2).err


def test_steps_of_finished_clips_are_not_computed_again(mlb, numbered, monkeypatch):
    mlb.adopt(numbered(), long=(1, 3), inner=(1.43, 2.5))
    mlb("extract", *SMALL)
    mlb("features", "--backbone", RESNET, "--limit", 1)
    counts, compute = [], PerFrameBackbone._features

    def counting(backbone, windows, *rest):
        counts.append(len(windows))
        return compute(backbone, windows, *rest)

    monkeypatch.setattr(PerFrameBackbone, "_features", counting)
    mlb("features", "--backbone", RESNET)
    # Only the first and last flow stacks are new: the long clip's reach outside the inner one.
    assert counts == [2]
    copied = [mlb.workspace.features("inner", name).astype(float) for name in (RGB, FLOW)]
    mlb("features", "--backbone", RESNET, "--force")
    assert sum(counts) > 30
    for name, features in zip((RGB, FLOW), copied, strict=True):
        assert features == pytest.approx(mlb.workspace.features("inner", name), abs=0.02)


def frames_long(*counts):
    return {f"f{count}": (2 * n, 2 * n + count / 25 - 0.01) for n, count in enumerate(counts)}


def test_very_short_clips_fail_with_a_reason_or_get_a_step(mlb, numbered):
    mlb.adopt(numbered(), **frames_long(16, 1, 8, 40, 17))
    mlb("extract", *SMALL)
    assert "f1: The clip has 1 frame" in mlb("features", "--backbone", RESNET, status=1).err
    assert mlb.workspace.features("f1", RGB).shape == (1, 512)
    for clip_id in ("f8", "f16", "f17", "f40"):
        assert np.array_equal(*(mlb.workspace.feature_times(clip_id, name) for name in (RGB, FLOW)))


def test_both_i3d_streams_have_the_same_steps(mlb, numbered, i3d_weights, tiny_i3d_input, tmp_path):
    from mlbcli.models.backbones.weights import read_state

    state = read_state(i3d_weights)
    state["Conv3d_1a_7x7.conv3d.weight"] = state["Conv3d_1a_7x7.conv3d.weight"][:, :2].contiguous()
    save_file(state, two_channels := tmp_path / "flow.safetensors")
    mlb.adopt(numbered(), **frames_long(16, 8, 17, 40))
    mlb("extract", *SMALL)
    assert (
        "one weights file a stream"
        in mlb("features", "--backbone", "i3d", "--weights", i3d_weights, status=2).err
    )
    for stream, weights in (("rgb", i3d_weights), ("flow", two_channels)):
        said = mlb(
            "features", "--backbone", "i3d", "--stream", stream, "--weights", weights, status=1
        ).err
        assert f"f8: The clip has 8 frames, and i3d-{stream}-25 needs 9" in said
    for clip_id, steps in (("f16", 1), ("f17", 2), ("f40", 4)):
        assert mlb.workspace.features(clip_id, "i3d-flow-25").shape == (steps, 1024)
        assert np.array_equal(
            *(mlb.workspace.feature_times(clip_id, f"i3d-{s}-25") for s in Stream)
        )


def test_i3d_tails_do_not_show_how_long_a_clip_is(mlb, tmp_path, i3d_weights, tiny_i3d_input):
    video = write_video(tmp_path / "v.mp4", draw_numbers(1).repeat(320, axis=0), 25, "-qp", 0)
    spans = {"segmented": (0, 7), "negative": (8, 12)}
    mlb.index_rows(
        [{"video": video, "start": a, "end": b, "kind": kind} for kind, (a, b) in spans.items()]
    )
    mlb("download")
    mlb("extract", *SMALL, "--no-flow")
    mlb("features", "--backbone", "i3d", "--weights", i3d_weights)
    files = [mlb.root / path for path in mlb.manifest("features").path]
    tails = [read_features(file, tail=True).astype(float) for file in files]
    cropped = [read_features(file)[-12:].astype(float) for file in files]
    assert np.abs(tails[0] - tails[1]).max() < 0.2 * np.abs(cropped[0] - cropped[1]).max()


def test_other_weights_or_sizes_are_not_reused_and_not_lost(mlb, numbered, tmp_path):
    mlb.adopt(numbered(), a=(1, 1.5), b=(1.2, 2))
    assert "Run: mlb extract --fps 25" in mlb("features", status=2).err
    mlb("extract", *SMALL, "--no-flow")
    mlb("features", "--backbone", RESNET)
    first = mlb.workspace.features("a", RGB)
    assert "2 already done" in mlb("features", "--backbone", RESNET).err

    state = load_file(find_weights(RESNET, Stream.RGB, None, tmp_path).path)
    save_file(
        state | {"conv1.weight": -state["conv1.weight"]}, other := tmp_path / "other.safetensors"
    )
    assert (
        "made with another weights" in mlb("features", "--backbone", RESNET, "--weights", other).err
    )
    assert not np.allclose(mlb.workspace.features("a", RGB), first, atol=0.1)
    assert "2 already done" in mlb("features", "--backbone", RESNET).err
    assert np.array_equal(mlb.workspace.features("a", RGB), first)

    mlb("extract", "--size", 48, "--no-flow", "--limit", 1)
    assert "--size 32 and others at 48" in mlb("features", "--backbone", RESNET, status=2).err
    mlb("extract", "--size", 48, "--no-flow")
    assert "2 clips done" in mlb("features", "--backbone", RESNET).err
    assert "is not for inception_v3" in mlb("features", "--weights", other, status=2).err


def test_imported_features_are_spread_over_their_clips(mlb, tmp_path):
    names = ["good", "authors", "narrow", "nan", "flat", "pickled", "absent"]
    mlb.index_rows([{"clip_id": name, "video": "game", "start": 10, "end": 12} for name in names])
    (folder := tmp_path / "npy").mkdir()
    good = np.arange(12, dtype=np.float64).reshape(4, 3) * 1e5
    arrays = [good, good[:, None, None], good[:, :2], good * np.nan, good[0], np.array([[{}]])]
    for name, array in zip(names, arrays, strict=False):
        np.save(folder / f"{name}.npy", array)
    said = mlb("features", "--import", folder, "--name", "mine", status=1).err
    for cause in (
        "Left out 1 clip",
        "has width 2",
        "holds NaN",
        "expected steps x width",
        "not a whole .npy",
    ):
        assert cause in said
    assert np.array_equal(mlb.workspace.features("authors", "mine"), good)
    assert mlb.workspace.feature_times("good", "mine").tolist() == [10.25, 10.75, 11.25, 11.75]

    np.save(folder / "good.npy", good + 1)
    assert (
        "1 clip done, 1 already done"
        in mlb("features", "--import", folder, "--name", "mine", status=1).err
    )
    assert np.array_equal(mlb.workspace.features("good", "mine"), good + 1)
