import csv
import io

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from tests.support.cli import Mlb
from tests.support.planted import plant, small_release, telling


@pytest.fixture(scope="module")
def mlb(tmp_path_factory):
    mlb = Mlb(tmp_path_factory.mktemp("streams") / "workspace")
    mlb("index", small_release(mlb.root.parent / "release"))
    faint = telling(mlb, 0.15)
    plant(mlb, "toy-rgb-25", faint, "--framewise")
    plant(
        mlb,
        "toy-flow-25",
        lambda clip, generator: None if clip.clip_id == "s-g0-0" else faint(clip, generator),
        "--framewise",
    )
    for task in ("activity", "pitch", "type", "speed", "detect"):
        mlb("train", "--task", task, "--epochs", 2, "--name", task)
    return mlb


@pytest.mark.parametrize("task", ["activity", "detect"])
def test_two_streams_average_logits_on_shared_clips_and_times(mlb, task):
    names = [f"{task}-toy-{stream}-25" for stream in ("rgb", "flow")]
    rgb, flow = (mlb.run_file(name, "predictions") for name in names)
    both = rgb.merge(flow, on=["clip_id", "time_s"] if task == "detect" else "clip_id")
    logits = np.stack(both.logit_x) + np.stack(both.logit_y)
    first, second = mlb("eval", *names, "--json").json
    assert first["two_stream"] == second["two_stream"]
    expected = average_precision_score(np.stack(both.target_x)[:, 0], logits[:, 0])
    assert first["two_stream"]["metrics"]["ap"]["ball"] == pytest.approx(expected)
    assert first["two_stream"]["clips_missing"] == (task == "activity")


def test_runs_that_differ_in_more_than_the_stream_are_not_fused(mlb):
    mlb(
        "train",
        "--features",
        "toy-flow-25",
        "--epochs",
        2,
        "--split",
        "released",
        "--name",
        "leaky",
    )
    assert not any(
        "two_stream" in run for run in mlb("eval", "activity-toy-rgb-25", "leaky", "--json").json
    )
    assert "0 of 39 test clips overlap training clips" in mlb("eval", "leaky").out


def test_tables_are_honest_and_fit_80_columns(mlb):
    printed = mlb("eval").out
    wanted = [
        "Two-stream",
        "Chance",
        "No video",
        "95% interval",
        "Test clips left out",
        "clean split",
    ]
    wanted += [
        "mAP, 10+ positives",
        "Event mAP, IoU 0.7",
        "Balanced accuracy",
        "Confusion",
        "RMSE, mph",
    ]
    assert [text for text in wanted if text not in printed] == []
    assert max(map(len, printed.splitlines())) <= 80


def test_every_format_gives_the_same_figure(mlb):
    run = "speed-toy-rgb-25"
    (result,) = mlb("eval", f"runs/{run}/", "--json").json
    mae = result["metrics"]["mae"]
    row = next(csv.DictReader(io.StringIO(mlb("eval", run, "--format", "csv").out)))
    assert (row["metric"], float(row["value"])) == ("mae", mae)
    assert [float(row["low"]), float(row["high"])] == result["intervals"]["mae"]
    assert f"| {mae:.2f} |" in mlb("eval", run, "--format", "markdown").out
    assert f"& {mae:.2f} \\\\" in mlb("eval", run, "--format", "latex").out


def test_an_unknown_run_lists_the_known_ones(mlb):
    assert 'no run "nope" (have: activity-toy-flow-25' in mlb("eval", "nope", status=2).err
