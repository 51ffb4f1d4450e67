import numpy as np
import pytest

import mlbcli
from tests.support.people import import_poses, pitcher, scene
from tests.support.planted import plant


def rows_for(test_speed=None):
    return [
        {
            "clip_id": f"c{n}",
            "video": f"game{n % 5}",
            "start": 10 * n,
            "end": 10 * n + 1,
            "subset": "test" if n >= 30 else "train",
            "type": ("cutter", "curveball")[n % 2],
            "speed": (n >= 30 and test_speed) or (92, 79)[n % 2],
        }
        for n in range(40)
    ]


@pytest.fixture
def posed(mlb):
    """A curveball has the higher leg lift."""
    mlb.index_rows(rows_for())
    import_poses(mlb, {f"c{n}": scene(24 + n % 3, pitcher(0.2 + n % 2), seed=n) for n in range(40)})
    return mlb


def test_our_head_is_the_default_and_learns_each_task(posed):
    for task in ("type", "speed", "fast-slow"):
        posed("train", "--task", task, "--epochs", 8, "--name", task)
    results = {run["task"]: run for run in posed("eval", "--json").json}
    assert {run["head"] for run in results.values()} == {"committee"}
    assert min(results[task]["metrics"]["accuracy"] for task in ("type", "fast-slow")) >= 0.8
    assert results["speed"]["metrics"]["mae"] < 3 < 6 < results["speed"]["baseline"]["mae"]
    stored = posed.run_file("speed", "predictions").iloc[0]
    run = mlbcli.load_run(posed.root / "runs" / "speed")
    assert run.scores(posed.workspace.features(stored.clip_id, "pose")) == pytest.approx(
        stored.score
    )
    for value, cause in ((np.nan, "NaN"), (0, "no pitcher")):
        with pytest.raises(mlbcli.MlbError, match=cause):
            run.scores(np.full((30, 54), value))


def test_clips_without_an_answer_are_counted(posed):
    posed.index_rows([row | {"speed": ""} for row in rows_for()[:7]] + rows_for()[7:])
    said = posed("train", "--task", "speed", "--epochs", 1).err
    assert "Left out 7 clips not annotated for speed" in said


def test_hints_come_from_the_training_part_alone_and_count_for_staleness(posed):
    train = ("train", "--task", "type", "--epochs", 2, "--name")
    posed(*train, "first")
    posed.index_rows(rows_for(test_speed=60))
    assert posed("eval", "--json").json[0]["stale"]
    posed(*train, "second")
    first, second = (
        posed.root / "runs" / run / "weights.safetensors" for run in ("first", "second")
    )
    assert first.read_bytes() == second.read_bytes()


def test_stgcn_takes_skeletons_and_nothing_else(posed):
    plant(posed, "noise", lambda clip, generator: generator.normal(size=(5, 54)))
    train = ("train", "--task", "speed", "--head", "stgcn", "--epochs", 1)
    assert "takes skeletons" in posed(*train, "--features", "noise", status=2).err
    posed(*train)
    (run,) = posed("eval", "--json").json
    assert run["features"] == "pose"
    assert np.isfinite(run["metrics"]["mae"])


@pytest.mark.slow
@pytest.mark.parametrize("head", ["stgcn", "heatmap-max"])
def test_the_papers_heads_learn_a_plain_difference(posed, head):
    posed("train", "--task", "type", "--head", head, "--epochs", 10)
    assert posed("eval", "--json").json[0]["metrics"]["accuracy"] >= 0.8


@pytest.mark.slow
def test_real_poses_beat_the_commonest_type_by_far(mlb, real_data):
    mlb("index", real_data / "pitcher-poses" / "buehler.csv")
    assert (
        "839 clips done" in mlb("pose", "--import", real_data / "pitcher-poses" / "buehler.npz").err
    )
    mlb("train", "--task", "type", "--epochs", 10)
    (run,) = mlb("eval", "--json").json
    assert run["baseline"]["accuracy"] == pytest.approx(0.416, abs=0.001)
    assert run["metrics"]["accuracy"] > 0.8
