import json

from mlbcli.paper.published import EXPERIMENTS

TRIAL = ("reproduce", "--backbone", "timm/resnet18.a1_in1k", "--epochs", 1)


def test_the_plan_for_the_whole_release(mlb, real_data):
    mlb("index", real_data / "annotations")
    plan = {step: work for step, work, _ in mlb("reproduce", "--dry-run", "--json").json["rows"]}
    assert plan["download"] == "20 videos"
    assert (plan["extract at 25 fps"], plan["extract at 60 fps"]) == ("10,957 clips", "5,846 clips")
    assert plan["train"] == "82 of 82 runs"
    assert not (mlb.root / "data" / "videos").exists()
    first, third = mlb("reproduce", "--table", 1, "--table", 3, "--json").json
    assert first["tables"][0]["rows"][1] == ["ball", "2,129", "1,434"]
    assert [row[1] for row in third["tables"][0]["rows"][:3]] == ["16,392", "114,696", "10,502,152"]


def test_every_table_prints_past_failed_clips_and_nothing_runs_twice(mlb, numbered, tmp_path):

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

    first = mlb(*TRIAL, "--size", 32, status=1)
    assert all(f"Table {number}: " in first.out for number in range(1, 9))
    assert "not run" not in first.out
    assert max(map(len, first.out.splitlines())) <= 80
    again = mlb(*TRIAL, "--json", status=1)
    assert not [word for word in ("Extracting", "Computing", "Training") if word in again.err]
    table = again.json[3]
    assert [row["head"] for row in table["results"]] == EXPERIMENTS[4].heads
    assert {(row["paper"], row["two_stream"]["clips_missing"]) for row in table["results"]} == {
        (None, 1)
    }
    assert (
        '"recipe": "paper"'
        in (mlb.root / "runs" / table["results"][0]["rgb"]["run"] / "run.json").read_text()
    )


def test_a_table_that_cannot_be_made_says_so(mlb, numbered):
    mlb.adopt(numbered(), a=(1, 1.2))
    reply = mlb(*TRIAL, "--table", 8, status=1)
    assert "needs continuous clips" in reply.err
    assert "not run" in reply.out
