"""A generated workspace of each format version must open, whole, in every later version."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from mlbcli.models.tasks import TASKS
from mlbcli.models.training.blueprint import Blueprint
from tests.support.cli import Mlb
from tests.support.made_up_weights import answers
from tests.support.people import stored_pixels
from tests.support.videos import decode, read_numbers

STORED = Path(__file__).parents[1] / "stored"
# As the version that first had each head gave them.
ANSWERS = json.loads((STORED / "answers.json").read_text())


@pytest.mark.parametrize("version", ["format-1", "format-2"])
def test_it_opens_and_scores_the_same(mlb, version):
    shutil.copytree(STORED / version, mlb.root)
    # The project holds no weights. Scoring does not read them, so zeros of their size will do.
    run = mlb.root / "runs" / "stored"
    sizes = json.loads((run / "run.json").read_text())["file_sizes"]
    (run / "weights.safetensors").write_bytes(bytes(sizes["weights.safetensors"]))
    assert [mlb.stage(stage) for stage in ("download", "cut", "extract", "features", "train")] == [
        (count, 0, 0, 0) for count in (1, 6, 6, 6, 1)
    ]
    assert read_numbers(mlb.workspace.frames("c2")) == list(range(10, 15))
    assert read_numbers(decode(mlb.root / mlb.manifest("cuts", "clip_id").path["c2"])) == list(
        range(10, 15)
    )
    assert mlb.workspace.flow("c2")[:, 24:30, 20:70, 0].mean() == pytest.approx(0.5, abs=0.25)
    assert mlb.workspace.features("c2", "toy").tolist() == [[2, 0], [2, 1]]
    if version != "format-1":
        assert stored_pixels(mlb, "c2")[0, 1] == pytest.approx([520, 359, 0.8], abs=3)

    (now,), (then,) = (
        mlb("eval", "--json").json,
        json.loads((STORED / f"{version}.json").read_text()),
    )
    for part in ("metrics", "baseline"):
        assert now[part]["ap"] == pytest.approx(then[part]["ap"])
    assert (
        "already trained"
        in mlb(
            "train", "--name", "stored", "--head", "mean", "--epochs", 2, "--features", "toy"
        ).err
    )


@pytest.mark.parametrize("run", ANSWERS)
def test_stored_weights_keep_their_names_shapes_and_meaning(run):
    task, head, features = run.split()
    width, classes = 54 if features == "pose" else 6, len(ANSWERS[run])
    model = Blueprint(TASKS[task], head, width, classes, features == "pose").build()
    assert answers(model, width) == pytest.approx(ANSWERS[run], rel=1e-3, abs=1e-4)


def test_the_released_workspace_has_current_runs_that_give_its_answers(real_data, tmp_path):
    with tarfile.open(real_data / "released-0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    mlb = Mlb(tmp_path / "released-0.2.0")
    answers = json.loads((mlb.root / "answers.json").read_text())
    # Cleaning and indexing rewrite the manifests in today's format.
    for command in (
        ("status",),
        ("clean", "features", "--unused"),
        ("clean", "pose"),
        ("index", mlb.root / "clips.csv"),
    ):
        mlb(*command)
        results = {run["run"]: run for run in mlb("eval", "--json").json}
        assert results.keys() == answers.keys()
        for name, answer in answers.items():
            assert not results[name]["stale"]
            metrics = {key: results[name]["metrics"][key] for key in answer["metrics"]}
            assert metrics == pytest.approx(answer["metrics"])
            features = mlb.workspace.features(answer["clip_id"], answer["features"])
            assert np.allclose(
                mlb.workspace.run(name).scores(features), answer["scores"], atol=1e-4
            )
    mlb("clean", "features", "--force")
    assert [run["run"] for run in mlb("eval", "--json").json if run["stale"]] == ["activity"]
