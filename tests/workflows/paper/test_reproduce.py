import io
import json
import re

import pandas as pd
import pytest

from mlbcli.workflows.paper.published import EXPERIMENTS
from tests.support.people import import_poses, pitcher, scene

TRIAL = ("reproduce", "--backbone", "timm/resnet18.a1_in1k", "--epochs", 1)


def test_the_plan_for_the_whole_release(mlb, real_data):
    mlb("index", real_data / "annotations")
    plan = {step["step"]: step["missing"] for step in mlb("reproduce", "--dry-run", "--json").json}
    wanted = {
        "download": 20,
        "extract at 25 fps": 10_957,
        "extract at 60 fps": 5787,
        "pose": 5787,
        "train": 88,
    }
    assert {step: plan[step] for step in wanted} == wanted
    one_game = ("--games", "RHlEdXq2DuI", "--split", "game")
    assert "Add another video" in mlb("reproduce", "--dry-run", *one_game, status=2).err
    assert not (mlb.root / "data" / "videos").exists()
    first, third = mlb("reproduce", "--table", 1, "--table", 3, "--json").json
    assert first["tables"][0]["rows"][1] == ["ball", "2,129", "1,434"]
    assert [row[1] for row in third["tables"][0]["rows"][:3]] == ["16,392", "114,696", "10,502,152"]


@pytest.mark.slow
def test_every_table_prints_past_failed_clips_and_nothing_runs_twice(
    mlb, numbered, tmp_path, monkeypatch
):

    files = {"segmented": {}, "negative": {}, "continuous": {}}
    for n in range(6):
        shared = {
            "url": str(numbered()),
            "start": 2 * n,
            "subset": "testing" if n % 3 == 0 else "training",
        }
        label, kind = ("ball", "fastball") if n % 2 else ("strike", "curveball")
        files["segmented"][f"s{n}"] = shared | {
            "end": 2 * n + 0.3,
            "labels": [label],
            "type": kind,
            "speed": 80 + n,
        }
        files["negative"][f"n{n}"] = {"ytid": "plain", "interval": [2 * n + 0.4, 2 * n + 0.6]}
        files["continuous"][f"c{n}"] = shared | {
            "end": 2 * n + 0.6,
            "annotations": [{"label": label, "segment": [0.1, 0.4]}],
        }
    files["segmented"]["late"] = files["segmented"]["s0"] | {"start": 50, "end": 57}
    for kind, entries in files.items():
        (tmp_path / f"{kind}.json").write_text(json.dumps(entries))
    mlb("index", tmp_path)

    mlb("download")
    import_poses(
        mlb, {f"s{n}": scene(6, pitcher(lift=n % 2)) for n in range(6)}, "--frame-size", "1280x720"
    )
    mlb("extract", "--size", 32, "--kind", "segmented", status=1)
    mlb("features", *TRIAL[1:3], status=1)
    first = mlb(*TRIAL, status=1)
    assert "rgb-25: 12 clips done, 6 already done, 1 failed" in first.err
    assert all(f"Table {number}: " in first.out for number in range(1, 10))
    assert re.search(r"heatmaps, sub-events +50.0 .* 2 +1 +36.4", first.out)
    assert re.search(r"\nfast-slow +50.0 ", first.out)
    assert "not run" not in first.out
    assert "56.2 / 62.5 / 62.6" in first.out
    assert max(map(len, first.out.splitlines())) <= 80
    mlb("report")
    page = (mlb.root / "report.html").read_text()
    assert all(name in page for name in mlb.manifest("runs").run)
    again = mlb(*TRIAL, "--json", status=1)
    assert not [word for word in ("Extracting", "Computing", "Training") if word in again.err]
    table = again.json[3]
    on_pose = [(row["pose"]["task"], row["head"]) for row in again.json[8]["results"]]
    assert on_pose == [("type", "stgcn"), ("fastball", "stgcn"), ("fast-slow", "stgcn")]
    seventh = pd.read_csv(io.StringIO(mlb(*TRIAL, "--table", 7, "--format", "csv", status=1).out))
    assert seventh.dropna(subset="paper").paper.tolist() == [0.284, 0.276, 0.364]
    # With this backbone standing in for one of the paper's, its figures must appear as the paper's.
    for number, figures in ((4, (1.5, 2.5, 3.5)), (5, (11.5, 12.5))):
        monkeypatch.setitem(EXPERIMENTS[number].figures, (TRIAL[2], "max"), figures)
    printed = mlb(*TRIAL, "--table", 4, "--table", 5, status=1).out
    assert "1.5 / 2.5 / 3.5" in printed
    assert re.search(r"max +Paper +sub-events\n.*\nball .* 11.5 ", printed)
    rows = pd.read_csv(io.StringIO(mlb(*TRIAL, "--table", 4, "--format", "csv", status=1).out))
    published = rows.dropna(subset="paper")
    assert published.paper.tolist() == [0.015, 0.025, 0.035]
    assert published.value.tolist() == pytest.approx(
        [table["results"][1][s]["metrics"]["map"] for s in ("rgb", "flow", "two_stream")]
    )
    assert [row["head"] for row in table["results"]] == EXPERIMENTS[4].heads
    assert {(row["paper"], row["two_stream"]["clips_missing"]) for row in table["results"]} == {
        (None, 1)
    }
    assert (
        '"recipe": "paper"'
        in (mlb.root / "runs" / table["results"][0]["rgb"]["run"] / "run.json").read_text()
    )

    seeded = *TRIAL, "--table", 4, "--seed", "0,1"
    (fourth,) = mlb(*seeded, "--json", status=1).json
    by_seed = [row["flow"] for row in fourth["results"] if row["head"] == "max"]
    assert [run["seed"] for run in by_seed] == [0, 1]
    scores = pd.Series([100 * run["metrics"]["map"] for run in by_seed])
    figures, *_, differences = fourth["tables"]
    (row,) = (row for row in figures["rows"] if row[0].strip() == "max")
    assert row[2] == f"{scores.mean():.1f} ± {scores.std():.1f}"
    assert [row[-1] for row in differences["rows"]].count("best") == 1


def test_a_table_that_cannot_be_made_is_refused_before_any_work(mlb, numbered):
    mlb.adopt(numbered(), a=(1, 1.2))
    assert "needs continuous clips" in mlb(*TRIAL, "--table", 8, status=2).err
    assert not (mlb.root / "data" / "frames").exists()


def test_a_replaced_video_is_planned_for_verification(mlb, numbered, tmp_path):
    (video := tmp_path / "game.mp4").write_bytes(numbered().read_bytes())
    rows = [
        {"video": video, "start": n, "end": n + 1, "labels": "ball", "subset": subset}
        for n, subset in enumerate(["train", "test"])
    ]
    mlb.index_rows(rows)
    mlb("download")
    plan = (*TRIAL, "--table", 4, "--dry-run", "--json")
    assert mlb(*plan).json[0]["missing"] == 0
    video.write_bytes(numbered("variable-plain.mp4").read_bytes())
    assert mlb(*plan).json[0]["missing"] == 1
