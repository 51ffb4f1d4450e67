"""Heads on the real annotations and splits, with features whose signal is known."""

import numpy as np
import pytest

from tests.support.cli import Mlb
from tests.support.heads import STEP_HEADS
from tests.support.planted import plant, telling

GAMES = ("--games", "RHlEdXq2DuI,69IR_xSLCqY,olkxznzS2wM")


@pytest.fixture(scope="module")
def mlb(tmp_path_factory, real_data):
    mlb = Mlb(tmp_path_factory.mktemp("release") / "workspace")
    mlb("index", real_data / "annotations")
    events = telling(mlb)

    def of_kind(kind, features_of):
        return lambda clip, generator: (
            features_of(clip, generator)
            if clip.kind == kind and clip.video_id in GAMES[1]
            else None
        )

    def order(clip, generator):
        """Every clip has both marks. In a ball, the first comes first."""
        features = generator.normal(0, 0.1, (16, 2))
        early, late = generator.integers(1, 7), generator.integers(9, 15)
        features[[early, late] if "ball" in clip.labels else [late, early], [0, 1]] += 3
        return features

    plant(mlb, "order", of_kind("segmented", order))
    plant(mlb, "events", of_kind("continuous", events))
    plant(
        mlb,
        "noise",
        of_kind("continuous", lambda clip, generator: generator.normal(size=(300, 12))),
    )
    return mlb


def scored(mlb, task, head, features, epochs):
    name = f"{head}-{features}"
    mlb(
        "train",
        "--task",
        task,
        "--head",
        head,
        "--features",
        features,
        "--epochs",
        epochs,
        "--name",
        name,
        *GAMES,
    )
    result = mlb("eval", name, "--json").json[0]
    common = [label for label, support in result["support"].items() if support >= 10]
    return (
        {label: result[part]["ap"][label] for label in common} for part in ("metrics", "baseline")
    )


@pytest.mark.parametrize("head", ["pyramid", "lstm", "sub-events"])
def test_heads_that_see_order_learn_classes_that_differ_only_in_order(mlb, head):
    ours, _ = scored(mlb, "activity", head, "order", 3)
    assert min(ours["ball"], ours["strike"]) > 0.97


@pytest.mark.parametrize("head", ["mean", "max"])
def test_pooling_cannot(mlb, head):
    ours, chance = scored(mlb, "activity", head, "order", 3)
    assert ours["ball"] == pytest.approx(chance["ball"], abs=0.1)


@pytest.mark.parametrize(
    "head",
    [
        pytest.param(h, marks=pytest.mark.slow) if h in ("lstm", "tgm-super", "committee") else h
        for h in STEP_HEADS
    ],
)
def test_detection_finds_planted_events_and_scores_chance_on_noise(mlb, head):
    found, _ = scored(mlb, "detect", head, "events", 6)
    assert np.mean(list(found.values())) > 0.45
    ours, chance = scored(mlb, "detect", head, "noise", 2)
    assert np.mean(list(ours.values())) == pytest.approx(np.mean(list(chance.values())), abs=0.01)
