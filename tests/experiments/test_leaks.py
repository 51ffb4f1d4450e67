"""No test clip shapes training, and every reader sees what training saw."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import mlbcli
from mlbcli.models.backbones.catalogue import BACKBONES, BackboneSpec
from mlbcli.models.training.loop import Trainer
from tests.support import tiny
from tests.support.planted import plant, small_release, telling

PITCH = ("train", "--task", "pitch", "--head", "mean", "--epochs", 5, "--name")


def pitches_and_negatives(pitch_s, negative_s):
    """A fifth are for testing."""
    return [
        {
            "clip_id": f"{kind}{n}",
            "video": f"game{n % 3}",
            "start": 30 * n + offset_s,
            "end": 30 * n + offset_s + length_s,
            "kind": kind,
            "subset": "training" if n % 5 else "testing",
        }
        for n in range(40)
        for kind, offset_s, length_s in (("segmented", 0, pitch_s), ("negative", 10, negative_s))
    ]


def signal(clip, generator):
    steps = round(4 * (clip.end_s - clip.start_s))
    return generator.normal(size=(steps, 2)) + 3 * (clip.kind == "segmented")


def weights(mlb, run):
    return (mlb.root / "runs" / run / "weights.safetensors").read_bytes()


@pytest.mark.parametrize("subset", ["training", "validation", "testing"])
def test_one_short_negative_is_left_out_and_counted(mlb, subset):
    mlb.index_rows(rows := pitches_and_negatives(4, 4))
    plant(mlb, "toy", signal)
    mlb(*PITCH, "before")
    short = {"clip_id": "short", "start": 2000, "end": 2001, "subset": subset}
    mlb.index_rows([*rows, rows[1] | short])
    plant(mlb, "toy", lambda clip, noise: signal(clip, noise) if clip.clip_id == "short" else None)
    assert "shorter than 16 steps: 1" in mlb(*PITCH, "after").err
    (result,) = mlb("eval", "after", "--json").json
    assert result["clips_dropped"] == {"clips shorter than 16 steps": 1}
    assert weights(mlb, "after") == weights(mlb, "before")
    with pytest.raises(mlbcli.MlbError, match="has 4 steps, and this run needs 16"):
        mlb.workspace.run("after").scores(mlb.workspace.features("short", "toy"))


def test_imports_that_may_show_a_clips_length_are_refused_for_pitch(mlb):
    mlb.index_rows(pitches_and_negatives(7, 4))
    plant(mlb, "toy", signal)
    assert "--framewise" in mlb(*PITCH, "run", status=2).err
    with pytest.raises(mlbcli.MlbError, match="differ in length"):
        mlbcli.ClipDataset(mlb.workspace, "toy", task="pitch")
    mlb(*PITCH, "leaky", "--split", "released")
    plant(mlb, "toy", signal, "--framewise", "--limit", 1)
    mlb(*PITCH, "run", status=2)
    plant(mlb, "toy", signal, "--framewise")
    mlb(*PITCH, "run")
    assert mlb.stage("train") == (2, 0, 0, 0)
    plant(mlb, "toy", signal, "--limit", 1)
    assert mlb.stage("train") == (1, 0, 1, 0)


def test_the_dataset_gives_the_steps_that_training_saw(mlb):
    mlb.index_rows(pitches_and_negatives(7, 4))
    plant(mlb, "toy", lambda clip, generator: generator.normal(size=(16, 2)), "--framewise")
    mlb(*PITCH, "run")
    run, stored = mlb.workspace.run("run"), mlb.run_file("run", "predictions")
    for part in ("train", "validation", "test"):
        samples = list(mlbcli.ClipDataset(mlb.workspace, "toy", part, task="pitch"))
        assert {len(sample.values) for sample in samples} == {9}
    scores = [run.scores(sample.values.numpy()) for sample in samples]
    assert np.allclose(scores, np.stack(stored.score), atol=1e-6)


def test_exported_frames_of_pitch_have_one_length(mlb, tmp_path):
    video = tiny.write_content(tmp_path / "game.mp4", 0)
    spans = {"p1": (0, 7), "n1": (8, 12), "short": (13, 14), "p2": (15, 22), "n2": (23, 28)}
    kinds = {key: "segmented" if key[0] == "p" else "negative" for key in spans}
    mlb.index_rows(
        [
            {"clip_id": key, "video": video, "start": start, "end": end, "kind": kinds[key]}
            | {"subset": "training" if start < 15 else "testing"}
            for key, (start, end) in spans.items()
        ]
    )
    mlb("download")
    mlb(*tiny.EXTRACT)
    mlb(
        "export",
        "frames",
        "--task",
        "pitch",
        "--fps",
        tiny.FPS,
        "--output",
        out := tmp_path / "raw",
    )
    assert (out / "train.txt").read_text() == "n1 8 0\np1 8 1\n"
    pictures = np.stack(
        [cv2.imread(str(path))[..., ::-1] for path in sorted((out / "p2").iterdir())]
    )
    assert len(pictures) == 8
    assert tiny.shows(pictures, 0, 18)


def test_a_backbone_that_sees_context_gives_every_reader_the_tail(mlb, tmp_path, monkeypatch):
    class SinceTheStart(tiny.MeanColour):
        def encode(self, clips, read, known=()):
            return [replace(s, features=s.features.cumsum(0)) for s in super().encode(clips, read)]

    spec = BackboneSpec(lambda *_: SinceTheStart(), lambda *_: Path(__file__), 3, 1, True)
    monkeypatch.setitem(BACKBONES, "context", spec)
    video = tiny.write_content(tmp_path / "game.mp4", 0)
    mlb.index_rows(
        [
            {"clip_id": f"{kind}{at}", "video": video, "start": at + start, "end": at + end}
            | {"kind": kind, "subset": "testing" if at else "training"}
            for at in (0, 16)
            for kind, start, end in (("segmented", 0, 7), ("negative", 8, 12))
        ]
    )
    mlb("download")
    mlb(*tiny.EXTRACT)
    mlb("features", "--backbone", "context", "--fps", tiny.FPS)
    mlb(*PITCH, "run")
    run, name = mlb.workspace.run("run"), f"context-rgb-{tiny.FPS}"
    stored = mlb.run_file("run", "predictions").set_index("clip_id").score["segmented16"]
    with pytest.raises(mlbcli.MlbError, match='task="pitch"'):
        run.scores(mlb.workspace.features("segmented16", name))
    tail = mlb.workspace.features("segmented16", name, task="pitch")
    assert run.scores(tail) == pytest.approx(stored)
    assert (mlbcli.ClipDataset(mlb.workspace, name, "test", task="pitch")[1].values == tail).all()
    (found,) = mlb("predict", video, "--run", "run", "--start", 16, "--end", 23, "--json").json
    assert list(found["clips"][0]["scores"]["pitch"].values()) == pytest.approx(stored, abs=1e-3)


@pytest.mark.parametrize(("task", "column"), [("activity", "labels"), ("type", "type")])
def test_a_class_that_only_the_test_part_has_is_scored_and_changes_no_weight(mlb, task, column):
    rows = [row | {column: "bc"[n % 4 // 2]} for n, row in enumerate(pitches_and_negatives(4, 4))]
    mlb.index_rows(rows)
    plant(mlb, "toy", signal)
    mlb("train", "--task", task, "--epochs", 2, "--name", "before")
    mlb.index_rows([rows[0] | {column: "a"}, *rows[1:]])
    mlb("train", "--task", task, "--epochs", 2, "--name", "after")
    assert weights(mlb, "after") == weights(mlb, "before")
    assert mlb("eval", "after", "--json").json[0]["support"] == {"b": 3, "c": 4, "a": 1}
    assert "no training example: a" in mlb("eval", "after").out
    scores = mlb.workspace.run("after").scores(mlb.workspace.features("segmented0", "toy"))
    assert scores == pytest.approx(mlb.run_file("after", "predictions").score[0], abs=1e-6)


def test_a_run_is_stale_exactly_when_a_new_negative_moves_its_games(mlb, tmp_path):
    mlb("index", small_release(tmp_path / "release") / "segmented.json")
    plant(mlb, "toy", telling(mlb))
    mlb("train", "--split", "game", "--epochs", 1, "--name", "run")
    tested, moves = set(mlb.run_file("run", "predictions").clip_id), []
    for game in range(5):
        mlb.index_rows([{"video": f"game{game}", "start": 9, "end": 13, "kind": "negative"}])
        dataset = mlbcli.ClipDataset(mlb.workspace, "toy", "test", split="game")
        moves.append(set(dataset.clip_ids) != tested)
        assert mlb("eval", "--json").json[0]["stale"] == moves[-1]
    assert sum(moves) == 4


def test_runs_of_one_name_train_side_by_side(mlb, monkeypatch):
    mlb.index_rows(pitches_and_negatives(4, 4))
    plant(mlb, "toy", signal)
    fit, command = Trainer.fit, ("train", "--task", "pitch", "--epochs")

    def fit_while_others_start(*arguments):
        monkeypatch.setattr(Trainer, "fit", fit)
        assert "Another mlb command" in mlb(*command, 1, status=2).err
        mlb.installed(*command, 2)
        fit(*arguments)

    monkeypatch.setattr(Trainer, "fit", fit_while_others_start)
    mlb(*command, 1)
    assert [run["epochs"] for run in mlb("eval", "--json").json] == [1, 2]


def test_a_kill_while_a_run_is_replaced_leaves_one_of_them(mlb):
    mlb.index_rows(pitches_and_negatives(4, 4))
    plant(mlb, "toy", signal)
    seen = set()
    for change in range(14):
        mlb(*PITCH, "run", "--force", "--epochs", 1)
        assert [path.name for path in (mlb.root / "runs").iterdir()] == ["run"]
        with tiny.killed_at(mlb.root, change):
            mlb(*PITCH, "run", "--force", "--epochs", 2)
        (result,) = mlb("eval", "--json").json
        assert mlbcli.load_run(mlb.root / "runs" / "run").settings.epochs == result["epochs"]
        seen.add((result["epochs"], (mlb.root / "runs" / "run").exists()))
    assert seen == {(1, True), (1, False), (2, True)}
