"""Lists of settings, folds, calibration and what training shows of itself."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy.special import softmax
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import mlbcli
from mlbcli.stages.train import fit
from mlbcli.store import feature_files
from tests.support.cli import Mlb
from tests.support.planted import plant, small_release, telling

TRAIN = ("train", "--task", "type", "--head", "mean", "--epochs", 3)


@pytest.fixture
def planted(mlb, tmp_path):
    mlb("index", small_release(tmp_path / "release") / "segmented.json")
    plant(mlb, "planted", telling(mlb, strength=0.4))
    return mlb


def card(mlb, run):
    return json.loads((mlb.root / "runs" / run / "run.json").read_text())


def weights(mlb, run):
    return (mlb.root / "runs" / run / "weights.safetensors").read_bytes()


def test_each_combination_is_the_run_that_it_would_be_alone(planted, monkeypatch):
    reads, read = [], feature_files._read
    monkeypatch.setattr(feature_files, "_read", lambda *a: reads.append(a) or read(*a))
    planted(*TRAIN, "--lr", "1e-3,0.01", "--seed", "0,1", "--name", "s")
    assert len(reads) == len(set(reads)) == 120
    names = [f"s-lr{lr}-seed{seed}" for lr in (0.001, 0.01) for seed in (0, 1)]
    assert list(planted.manifest("runs").run) == names
    assert len({weights(planted, name) for name in names}) == 4
    planted(*TRAIN, "--lr", 0.01, "--seed", 1, "--name", "alone")
    assert weights(planted, "alone") == weights(planted, names[-1])

    said = planted(*TRAIN, "--lr", "1e-3,0.01,0.1", "--seed", "0,1", "--name", "s").err
    assert (said.count("already trained"), said.count("Training s-lr0.1")) == (4, 2)


def test_a_head_with_no_hidden_layer_is_trained_once_in_a_sweep_of_them(planted):
    planted(*TRAIN[:3], "--epochs", 1, "--head", "mean,lstm", "--hidden", "4,8", "--name", "s")
    assert list(planted.manifest("runs").run) == ["s-lstm-hidden4", "s-lstm-hidden8", "s-mean"]
    assert len(weights(planted, "s-lstm-hidden4")) < len(weights(planted, "s-lstm-hidden8"))


@pytest.mark.slow
def test_worker_processes_give_the_same_runs(planted):
    planted.installed(*TRAIN, "--seed", "0,1", "--workers", 2, "--name", "apart")
    planted(*TRAIN, "--seed", "0,1", "--name", "here")
    for seed in (0, 1):
        assert weights(planted, f"apart-seed{seed}") == weights(planted, f"here-seed{seed}")


@pytest.mark.parametrize("option", [("--batch-size", 50), ("--dropout", 0.5)])
def test_a_setting_changes_the_weights_and_the_name(planted, option):
    planted(*TRAIN)
    planted(*TRAIN, *option)
    plain, other = planted.manifest("runs").run
    assert other == f"{plain}-{option[0][2:].split('-')[0]}{option[1]}"
    assert weights(planted, plain) != weights(planted, other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--lr", "0,001"), '--lr has "0"'),
        (("--dropout", "nan"), '--dropout has "nan"'),
        (("--seed", "1.5"), "whole numbers"),
        (("--hidden", 8), "no hidden layer"),
        (("--head", "meen"), 'no head "meen"'),
        (("--seed", ",".join(map(str, range(1001)))), "the limit is 1,000"),
        (("--folds", 6), "5 games, which is too few for 6 folds"),
        (("--folds", 2, "--split", "released"), "no --split released"),
    ],
)
def test_a_wrong_sweep_trains_nothing(planted, options, message):
    assert message in planted(*TRAIN, *options, status=2).err
    assert not list(planted.root.glob("runs/*"))


def test_folds_test_every_clip_once_on_a_model_that_saw_none_of_its_game(planted):
    planted(*TRAIN, "--folds", 3, "--name", "cv")
    clips, pooled = planted.manifest("clips", "clip_id"), planted.run_file("cv", "predictions")
    assert sorted(pooled.clip_id) == sorted(clips.index)
    guesses, features = [], planted.workspace.features("s-g0-0", "planted")
    for fold, rows in pooled.groupby("fold"):
        split = planted.run_file(f"cv/fold-{fold}", "split").set_index("clip_id").join(clips)
        games = split.groupby("part").game.agg(set)
        assert games["test"] == set(clips.game[rows.clip_id])
        assert games["validation"]
        assert games["test"].isdisjoint(games["train"] | games["validation"])
        commonest = split[split.part == "train"].pitch_type.mode()[0]
        guesses += list(clips.pitch_type[rows.clip_id] == commonest)
    (result,) = planted("eval", "--json").json
    assert (result["clips_scored"], result["test_games"], result["stale"]) == (120, 5, False)
    assert result["baseline"]["accuracy"] == approx(np.mean(guesses))
    assert "3 folds by game" in planted("eval").out
    assert "already trained" in planted(*TRAIN, "--folds", 3, "--split", "game", "--name", "cv").err

    folder = planted.root / "runs" / "cv"
    each = [mlbcli.load_run(folder / f"fold-{fold}").logits(features)[0] for fold in (1, 2, 3)]
    assert mlbcli.load_run(folder).scores(features) == approx(softmax(np.mean(each, axis=0)))


def test_folds_by_pitcher_give_the_pitchers_baseline_nothing(mlb):
    mlb.index_rows(
        [{"video": f"v{n}", "speed": 80 + n % 4 * 5, "pitcher": n % 4} for n in range(40)]
    )
    plant(mlb, "noise", lambda clip, generator: generator.normal(size=(2, 3)))
    options = "--task", "speed", "--head", "mean", "--epochs", 1, "--split", "pitcher", "--folds", 4
    (result,) = mlb("run", *options, "--json").json
    assert result["pitcher_baseline"] == result["baseline"]
    assert result["baseline"]["mae"] >= 7.5


def test_a_stopped_cross_validation_keeps_its_finished_folds(planted, monkeypatch):
    calls, fit_run = [], fit.fit_run

    def stopping(inputs, settings, *arguments):
        calls.append(settings.fold)
        if len(calls) == 3:
            raise OSError("No space left")
        fit_run(inputs, settings, *arguments)

    monkeypatch.setattr(fit, "fit_run", stopping)
    planted(*TRAIN, "--folds", 3, status=1)
    assert "no runs" in planted("eval", status=2).err
    planted(*TRAIN, "--folds", 3)
    assert calls == [1, 2, 3, 3]


@pytest.mark.parametrize("task", ["type", "activity"])
def test_probabilities_are_calibrated_on_the_validation_part(tmp_path, monkeypatch, task):
    mlb, chance = Mlb(tmp_path / "work"), np.random.default_rng(0)
    subsets = ["training"] * 60 + ["validation"] * 200 + ["testing"] * 200
    names = chance.choice(["fastball", "slider"], len(subsets))
    rows = zip(subsets, names, strict=True)
    mlb.index_rows(
        [{"video": f"v{n}", "subset": s, "type": t, "labels": t} for n, (s, t) in enumerate(rows)]
    )
    # Noise is all there is, so whatever the head is sure of, it has learnt by heart.
    plant(mlb, "noise", lambda clip, generator: generator.normal(size=(1, 64)))
    options = "train", "--task", task, "--head", "mean", "--epochs", 1, "--lr", 0.3
    mlb(*options, "--name", "calibrated")
    monkeypatch.setattr("mlbcli.models.training.loop.Trainer._calibrate", lambda *_: None)
    mlb(*options, "--name", "raw")
    calibrated, raw = (run["metrics"] for run in mlb("eval", "--json").json)
    assert calibrated["ece"] < 0.12 < 0.25 < raw["ece"]
    assert calibrated["auc"] == approx(raw["auc"], abs=0.005)
    assert card(mlb, "calibrated")["temperature"] > 3
    stored = mlb.run_file("calibrated", "predictions").iloc[0]
    features = mlb.workspace.features(stored.clip_id, "noise")
    assert mlb.workspace.run("calibrated").scores(features) == approx(stored.score, abs=1e-5)


def test_tensorboard_reads_each_epoch_and_the_kept_one_is_printed(planted):
    said = planted(*TRAIN, "--name", "run").err
    history, kept = (card(planted, "run")[key] for key in ("history", "best_epoch"))
    assert f"validation accuracy {100 * history[kept - 1]['validation_accuracy']:.1f}" in said
    events = EventAccumulator(str(planted.root / "runs" / "run")).Reload()
    for tag, key in ("loss/train", "loss"), ("accuracy/validation", "validation_accuracy"):
        logged = pd.Series({event.step: event.value for event in events.Scalars(tag)})
        assert logged.to_dict() == approx({n: epoch[key] for n, epoch in enumerate(history, 1)})


def test_the_progress_line_has_the_loss_and_the_validation_score(planted, monkeypatch):
    monkeypatch.setattr("mlbcli.cli.console._LOG_EVERY_S", 0)
    monkeypatch.setattr("mlbcli.stages.train.watching._EVERY_S", 0.002)
    lines = planted(*TRAIN[:-1], 20).err.splitlines()
    assert any("of 20 epochs, loss " in line and "validation accuracy" in line for line in lines)


def test_the_committee_records_the_same_loss_on_both_parts(planted):
    planted(
        "train",
        "--task",
        "speed",
        "--head",
        "committee",
        "--epochs",
        1,
        "--lr",
        1e-6,
        "--name",
        "c",
    )
    (epoch,) = card(planted, "c")["history"]
    assert epoch["loss"] == approx(epoch["validation_loss"], rel=0.4)
    assert epoch["validation_loss"] == approx(epoch["validation_mae"])
