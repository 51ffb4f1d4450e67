import json
import shutil

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from mlbcli.models.training.loop import Trainer
from tests.support.cli import Mlb
from tests.support.heads import STEP_HEADS
from tests.support.planted import WIDTH, plant, small_release, telling


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    mlb = Mlb(tmp_path_factory.mktemp("planted") / "workspace")
    mlb("index", small_release(mlb.root.parent / "release"))
    plant(mlb, "toy", telling(mlb), "--framewise")
    return mlb.root


@pytest.fixture
def mlb(mlb, template):
    """Only manifests and feature files, as if copied from another machine."""
    for folder in ("manifests", "data/features"):
        shutil.copytree(template / folder, mlb.root / folder, copy_function=shutil.copy)
    return mlb


def trained(mlb, *options, name="run", epochs=8):
    mlb("train", "--name", name, "--epochs", epochs, *options)
    return mlb("eval", name, "--json").json[0]


def weights(mlb, name):
    return (mlb.root / "runs" / name / "weights.safetensors").read_bytes()


def test_a_run_holds_what_the_contract_says(mlb):
    plant(mlb, "faint", telling(mlb, 0.2))
    result = trained(mlb, "--features", "faint")
    assert [result[key] for key in ("run", "task", "head", "features", "split")] == [
        "run",
        "activity",
        "sub-events",
        "faint",
        "clean",
    ]
    assert (result["clips_scored"], result["clips_missing"]) == (40, 0)
    predictions, split = mlb.run_file("run", "predictions"), mlb.run_file("run", "split")
    assert set(predictions.clip_id) == set(split.clip_id[split.part == "test"])
    assert split.part.value_counts().to_dict() == {"train": 72, "test": 40, "validation": 8}
    labels = mlb.manifest("clips", "clip_id").labels
    for number, name in enumerate(result["classes"]):
        truth = [name in labels[clip_id] for clip_id in predictions.clip_id]
        assert np.stack(predictions.target)[:, number].tolist() == truth
        expected = (
            average_precision_score(truth, np.stack(predictions.score)[:, number])
            if any(truth)
            else None
        )
        assert result["metrics"]["ap"][name] == pytest.approx(expected)
        assert result["baseline"]["ap"][name] == pytest.approx(np.mean(truth) or None)
    assert "Undefined, with no test positive, and in no mean: in play, bunt" in mlb("eval").out
    assert mlb.manifest("runs").status.tolist() == ["done"]


@pytest.mark.parametrize("task", ["activity", "pitch", "type", "fastball", "fast-slow"])
@pytest.mark.parametrize("split", ["clean", "game", "released"])
def test_each_task_learns_its_planted_signal(mlb, task, split):
    result = trained(mlb, "--task", task, "--split", split)
    metric = "map" if task == "activity" else "accuracy"
    assert result["metrics"][metric] > 0.95
    assert result["baseline"][metric] < 0.85


def test_speed_is_learnt_in_mph(mlb):
    result = trained(mlb, "--task", "speed", "--head", "mean", epochs=30)
    speeds = mlb.manifest("clips", "clip_id").speed_mph
    split = mlb.run_file("run", "split").set_index("clip_id").part
    known, asked = (speeds[split.index[split == part]] for part in ("train", "test"))
    assert result["baseline"] == pytest.approx(
        {
            "mae": (asked - known.median()).abs().mean(),
            "rmse": ((asked - known.mean()) ** 2).mean() ** 0.5,
        },
        rel=1e-5,
    )
    assert result["metrics"]["mae"] < 0.4 * result["baseline"]["mae"]


@pytest.mark.parametrize("head", STEP_HEADS)
def test_every_detection_head_finds_planted_events(mlb, head):
    result = trained(mlb, "--task", "detect", "--head", head, epochs=3 if head == "lstm" else 10)
    assert result["metrics"]["map"] > 0.6
    assert result["metrics"]["event_map_0.3"] > 0.7
    assert result["baseline"]["map"] < 0.06
    assert (
        mlb.run_file("run", "predictions").groupby("clip_id").time_s.is_monotonic_increasing.all()
    )


@pytest.mark.parametrize("head", ["sub-events", "lstm"])
def test_constant_features_score_chance_on_pitch(mlb, head):
    def constant(clip, _):
        return (
            np.ones((round(8 * (clip.end_s - clip.start_s)), 2))
            if clip.kind != "continuous"
            else None
        )

    plant(mlb, "constant", constant, "--framewise")
    result = trained(mlb, "--task", "pitch", "--head", head, "--features", "constant", epochs=3)
    assert result["metrics"]["balanced_accuracy"] == 0.5
    assert np.ptp(np.stack(mlb.run_file("run", "predictions").score), axis=0).max() < 1e-6


def test_test_labels_and_features_do_not_touch_the_weights(mlb, tmp_path):
    before = trained(mlb, name="before")
    path = small_release(tmp_path / "release") / "segmented.json"
    entries = json.loads(path.read_text())
    tested = {key for key, entry in entries.items() if entry["subset"] == "testing"}
    path.write_text(
        json.dumps({k: e | {"labels": ["bunt"]} if k in tested else e for k, e in entries.items()})
    )
    mlb("index", path, "--replace")
    plant(
        mlb,
        "toy",
        lambda clip, generator: (
            9 * generator.normal(size=(21, WIDTH)) if clip.clip_id in tested else None
        ),
    )
    assert mlb.stage("train") == (0, 0, 1, 0)
    assert trained(mlb, name="after")["metrics"] != before["metrics"]
    assert weights(mlb, "after") == weights(mlb, "before")


def test_a_seed_repeats_and_an_interrupted_run_resumes_to_the_same_weights(mlb, monkeypatch):
    trained(mlb, name="unbroken")
    trained(mlb, "--seed", 1, name="other")
    assert weights(mlb, "other") != weights(mlb, "unbroken")

    def interrupt(self, examples, epoch, advance):
        if epoch == 5:
            raise KeyboardInterrupt
        return train_epoch(self, examples, epoch, advance)

    train_epoch = Trainer._train_epoch
    with monkeypatch.context() as patch:
        patch.setattr("mlbcli.models.training.loop.CHECKPOINT_EVERY_S", 0)
        patch.setattr(Trainer, "_train_epoch", interrupt)
        mlb("train", "--name", "broken", "--epochs", 8, status=130)
    assert "Resuming after epoch 5" in mlb("train", "--name", "broken", "--epochs", 8).err
    assert weights(mlb, "broken") == weights(mlb, "unbroken")
    assert sorted(path.name for path in (mlb.root / "runs").iterdir()) == [
        "broken",
        "other",
        "unbroken",
    ]


def test_a_run_is_never_overwritten_unasked(mlb):
    trained(mlb, epochs=1)
    before = weights(mlb, "run")
    assert "already trained" in mlb("train", "--name", "run", "--epochs", 1).err
    assert "its epochs is 1, not 2" in mlb("train", "--name", "run", "--epochs", 2, status=2).err
    plant(mlb, "toy", lambda clip, generator: generator.normal(size=(5, WIDTH)))
    assert (
        "the feature files have changed"
        in mlb("train", "--name", "run", "--epochs", 1, status=2).err
    )
    assert weights(mlb, "run") == before
    mlb("train", "--name", "run", "--epochs", 1, "--force")
    assert weights(mlb, "run") != before
    for epochs in (1, 2, 1):
        mlb("train", "--epochs", epochs)
    stem = "activity-sub-events-toy-clean"
    assert set(mlb.manifest("runs").run) == {stem, f"{stem}-2", "run"}


def test_clips_without_features_are_counted(mlb):
    features_of = telling(mlb)
    plant(
        mlb,
        "partial",
        lambda clip, generator: None if clip.video_id == "game0" else features_of(clip, generator),
    )
    result = trained(mlb, "--features", "partial", epochs=1)
    assert [result[key] for key in ("clips_scored", "clips_missing", "training_clips_missing")] == [
        32,
        8,
        16,
    ]


def test_a_damaged_feature_file_stops_training(mlb):
    file = next(mlb.root.glob("data/features/toy/*/s-g0-1.*"))
    file.write_bytes(file.read_bytes()[:-4] + bytes(4))
    assert "is missing or damaged" in mlb("train", status=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            ("--features", "i3d-rgb-60"),
            'No features named "i3d-rgb-60" (have: toy). Run: mlb features --backbone i3d --fps 60',
        ),
        (("--head", "tgm"), 'The activity task has no head "tgm"'),
        (("--task", "spin"), 'Unknown task "spin"'),
        (("--name", "../out"), "The run name '../out' must be"),
        (("--games", "game9"), "No clips are from game9"),
        (("--games", "game1", "--split", "game"), "Add another video"),
    ],
)
def test_wrong_requests_are_refused(mlb, options, message):
    assert message in mlb("train", *options, status=2).err


def test_a_users_own_classes(tmp_path):
    mlb = Mlb(tmp_path / "own")
    names = ["[red]Pickoff", "balk", ""]
    mlb.index_rows(
        [
            {"video": f"v{n % 5}", "start": 9 * n, "end": 9 * n + 2, "labels": names[n % 3]}
            for n in range(60)
        ]
    )
    assert "Run: mlb run" in mlb("train", status=2).err
    assert "needs two pitch types" in mlb("train", "--task", "type", status=2).err
    plant(mlb, "own", lambda clip, _: np.eye(3)[[round(clip.start_s / 9) % 3] * 4])
    result = trained(mlb)
    assert result["metrics"]["ap"] == {"[red]pickoff": 1, "balk": 1}
    assert "[red]pickoff" in mlb("eval").out


def test_stale_runs_are_marked_and_current_ones_are_paired(mlb):
    for name, strength in (("x-rgb", 0), ("x-flow", 3), ("x-rgb", 3)):
        plant(mlb, name, telling(mlb, strength))
        mlb("train", "--features", name, "--epochs", 1)
    runs = [
        (run["run"][-7:], run["stale"], "two_stream" in run) for run in mlb("eval", "--json").json
    ]
    assert runs == [("clean-2", False, True), ("w-clean", False, True), ("b-clean", True, False)]
    assert mlb("eval").out.count("STALE activity") == 1


def test_a_damaged_run_is_named_repaired_and_holds_up_no_other(mlb):
    for name in ("card", "scores"):
        trained(mlb, name=name, epochs=1)
    (mlb.root / "runs" / "card" / "run.json").write_text("{")
    (mlb.root / "runs" / "scores" / "predictions.parquet").unlink()
    assert mlb.stage("train") == (0, 2, 0, 0)
    assert "same mlb train again" in mlb("eval", "scores", status=2).err
    trained(mlb, name="scores", epochs=1)
    reply = mlb("eval", "--json", status=1)
    assert [run["run"] for run in reply.json] == ["scores"]
    assert "run.json is damaged" in reply.err


def test_one_unusable_feature_set_holds_up_no_other(mlb):
    plant(mlb, "a-trial", telling(mlb), "--kind", "segmented", "--limit", 1)
    assert 'No run on a-trial: "a-trial" covers none' in mlb("train", "--epochs", 1, status=1).err
    assert mlb.manifest("runs").features.tolist() == ["toy"]
    mlb("clean", "features")
    assert mlb.stage("features", "toy")[0] == 300


def test_training_on_one_class_is_refused(mlb, tmp_path):
    path = small_release(tmp_path / "release") / "negative.json"
    path.write_text(json.dumps({"n": {"ytid": "game0", "interval": [9, 13]}}))
    mlb("index", path, path.with_name("segmented.json"), "--replace")
    assert (
        "all of one class"
        in mlb("train", "--task", "pitch", "--features", "toy", "--games", "game1", status=2).err
    )
