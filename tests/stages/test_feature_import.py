import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from mlbcli.core.errors import MlbError
from mlbcli.stages.features.axes import check_steps_come_first

# Every value is exact in bfloat16.
TABLE = np.arange(12, dtype=np.float32).reshape(4, 3) / 4
TENSOR = torch.from_numpy(TABLE)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "in").mkdir()
    return folder


def index(mlb, names, length_s=7):
    mlb.index_rows([{"clip_id": n, "video": "game", "start": 0, "end": length_s} for n in names])


def take(mlb, path, *options, status=0):
    return mlb("features", "--import", path, "--name", "own", *options, status=status).err


def test_every_format_gives_the_same_features(mlb, folder):
    writers = {
        "batch.npy": lambda path: np.save(path, TABLE[None]),
        "pooled.npy": lambda path: np.save(path, TABLE[..., None, None]),
        "video.MP4.npy": lambda path: np.save(path, TABLE),
        "zipped.npz": lambda path: np.savez_compressed(path, TABLE),
        "graph.pt": lambda path: torch.save(TENSOR.clone().requires_grad_(), path),
        "half.pth": lambda path: torch.save({"x": TENSOR.half(), "video": "half.mp4"}, path),
        "brain.mkv.pt": lambda path: torch.save(TENSOR.bfloat16()[None], path),
        "old.pt": lambda path: torch.save(TENSOR, path, _use_new_zipfile_serialization=False),
        "safe.safetensors": lambda path: save_file({"x": TENSOR}, path),
        "short.safetensors": lambda path: save_file({"x": TENSOR.bfloat16()}, path),
    }
    index(mlb, names := [name.split(".")[0] for name in writers])
    for name, write in writers.items():
        write(folder / name)
    take(mlb, folder)
    for name in names:
        assert np.array_equal(mlb.workspace.features(name, "own"), TABLE)
    assert "10 already done" in take(mlb, folder)


def test_an_archive_is_keyed_by_clip_and_only_changed_clips_are_replaced(mlb, tmp_path):
    index(mlb, ["a", "b/c"])
    np.savez(path := tmp_path / "all.npz", **{"a.mp4": TABLE, "b/c": TABLE})
    take(mlb, path)
    torch.save({"a": TENSOR, "b/c": TENSOR + 1}, path := tmp_path / "all.pt")
    assert "1 clip done, 1 already done" in take(mlb, path)
    assert np.array_equal(mlb.workspace.features("b/c", "own"), TABLE + 1)


def test_ambiguous_files_are_named(mlb, folder):
    index(mlb, ["a"])
    np.savez(folder / "a.npz", rgb=TABLE, flow=TABLE + 1)
    assert "several arrays (flow, rgb). Choose one with --key" in take(mlb, folder, status=2)
    assert 'no array "depth"' in take(mlb, folder, "--key", "depth", status=2)
    for key, wanted in ("rgb", TABLE), ("flow", TABLE + 1):
        take(mlb, folder, "--key", key)
        assert np.array_equal(mlb.workspace.features("a", "own"), wanted)
    np.save(folder / "a.mp4.npy", TABLE)
    assert "a.mp4.npy and a.npz" in take(mlb, folder, status=2)


def test_bad_files_fail_alone_and_run_no_code(mlb, folder, tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    causes = {
        "code": "not safe to load",
        "list": "holds a list",
        "cube": "expected steps x width",
        "turned": "seems to be transposed",
        "pt": "not a whole .pt",
        "npz": "not a whole .npz",
        "safetensors": "not a whole .safetensors",
    }
    index(mlb, ["a", "b", *causes])
    saved = {"a": TENSOR, "b": TENSOR, "code": Code(), "list": [TENSOR], "turned": TENSOR.T}
    for name, content in (saved | {"cube": torch.ones(2, 4, 3)}).items():
        torch.save(content, folder / f"{name}.pt")
    for suffix in "pt", "npz", "safetensors":
        (folder / f"{suffix}.{suffix}").write_bytes((folder / "a.pt").read_bytes()[:300])
    take(mlb, folder, status=1)
    errors = mlb.manifest("features", "clip_id").error.dropna()
    assert {name for name, error in errors.items() if causes[name] in error} == set(causes)
    assert not (tmp_path / "ran").exists()


def test_only_files_that_need_torch_import_it(folder):
    np.savez(folder / "a.npz", TABLE)
    save_file({"x": TENSOR.half()}, folder / "b.safetensors")
    script = (
        "import pathlib, sys; from mlbcli.stages.features.importing import find_features\n"
        "for _, source in find_features(pathlib.Path(sys.argv[1]), None, None): source.read()\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, folder], check=True)


def test_transposed_features_are_refused_until_their_axes_are_named(mlb, folder):
    index(mlb, ["a"])
    np.save(folder / "a.npy", wide := np.random.default_rng(0).random((768, 16), np.float32))
    said = take(mlb, folder, status=2)
    assert "width x steps: a clip of 7 s would have 768 steps of width 16" in said
    take(mlb, folder, "--axes", "width-steps")
    assert np.array_equal(mlb.workspace.features("a", "own"), wide.T)
    assert "with --axes width-steps" in take(mlb, folder, "--axes", "steps-width", status=2)
    mlb("features", "--import", folder, "--name", "long", "--axes", "steps-width")
    assert np.array_equal(mlb.workspace.features("a", "long"), wide)


@pytest.mark.parametrize(
    ("steps", "width", "lengths_s"),
    [
        ([16] * 3, 2048, [7] * 3),
        ([1], 512, [7]),
        ([187] * 2, 1024, [60] * 2),
        ([420], 384, [7]),
        ([21], 1000, [7]),
        ([16] * 3, 768, [4, 7, 9]),
        ([12, 21], 8, [4, 7]),
        ([21] * 30 + [12], 64, [7] * 30 + [4]),
        ([21, 22] * 5, 64, [7] * 10),
    ],
)
def test_only_the_transposed_order_is_refused(steps, width, lengths_s):
    check_steps_come_first([(count, width) for count in steps], lengths_s)
    with pytest.raises(MlbError, match="width x steps"):
        check_steps_come_first([(width, count) for count in steps], lengths_s)


@pytest.mark.parametrize(
    ("shapes", "lengths_s"),
    [
        *(([(steps, 4)] * 3, [7] * 3) for steps in (175, 256, 420, 603, 698, 1678, 7000)),
        ([(384, 8)], [6.4]),
        ([(512, 1024)] * 2, [30, 60]),
        ([(2408, 13)] * 30 + [(1376, 13)], [7] * 30 + [4]),
        ([(16, 768), (16, 768), (16, 1024)], [4, 7, 9]),
    ],
)
def test_many_steps_and_one_stray_width_are_no_sign_of_transposing(shapes, lengths_s):
    check_steps_come_first(shapes, lengths_s)
