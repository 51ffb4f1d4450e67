import json
import pickle
from collections import defaultdict

import cv2
import numpy as np
import pandas as pd
import pytest
import torch

import mlbcli
from mlbcli.output.show import flow_colours
from tests.support.cli import Mlb
from tests.support.lamps import BACKBONE, FPS
from tests.support.planted import plant, small_release, telling
from tests.support.videos import decode

RGB = f"{BACKBONE}-rgb-{FPS}"


def test_show_draws_the_clips_frames_and_flow(lamps, tmp_path):
    lamps("show", "p1", "--output", tmp_path / "p.png")
    picture = cv2.imread(str(tmp_path / "p.png"))
    middles = picture[-270, 120::240]
    assert (middles[:, 0] > 200).tolist() == [False, True, True, True, False, False]
    lamps("show", "s0", "--output", tmp_path / "s.mp4")
    assert len(decode(tmp_path / "s.mp4")) == 6 * FPS
    lamps("show", "p2", "--output", tmp_path / "p.png")
    cv2.imwrite(str(tmp_path / "mine.png"), picture)
    assert "did not draw" in lamps("show", "p2", "--output", tmp_path / "mine.png", status=2).err
    assert 'no clip "p99"' in lamps("show", "p99", status=2).err


def test_show_adds_the_commentary_and_needs_no_extraction(mlb, numbered, tmp_path):
    from mlbcli.core.records import Caption
    from mlbcli.store.layout import Store

    mlb.adopt(numbered(), said=(1, 2), silent=(5, 6))
    Store(mlb.root).captions.write(
        [Caption(video_id="plain", number=0, start_s=0, end_s=3, text="Low")]
    )
    for clip in ("said", "silent"):
        assert "No flow" in mlb("show", clip).err
    said, silent = (cv2.imread(str(mlb.root / "previews" / f"{c}.png")) for c in ("said", "silent"))
    assert len(said) > len(silent)
    assert said[len(silent) :].max() > 200


def test_flow_to_the_right_is_red_and_stillness_is_white():
    levels = np.full((2, 50, 2), 128, np.uint8)
    levels[0, :, 1] = 255
    assert flow_colours(levels)[0].tolist() == [[255, 255, 255], [255, 0, 0]]


def test_the_clip_table_is_safe_in_a_spreadsheet_and_reads_back(mlb, tmp_path):
    rows = [
        {
            "clip_id": "=1+1",
            "video": "-é.mp4",
            "start": 1.125,
            "end": 2,
            "labels": "@a; ball",
            "speed": 90,
        }
    ]
    mlb.index_rows(rows)
    before = mlb.workspace.clips().drop(columns="annotation_file")
    mlb("export", "clips", "--output", path := tmp_path / "out.csv")
    assert pd.read_csv(path).iloc[0][["clip_id", "video_id", "labels"]].tolist() == [
        "'=1+1",
        "'-é",
        "'@a; ball",
    ]
    assert "--force" in mlb("export", "clips", "--output", path, status=2).err
    source, mlb = mlb.manifest("videos").source.item(), Mlb(tmp_path / "other")
    mlb("index", path)
    assert mlb.manifest("videos").source.item() == source
    pd.testing.assert_frame_equal(mlb.workspace.clips().drop(columns="annotation_file"), before)


def test_activitynet_detections_meet_their_annotations(lamps, tmp_path):
    lamps("export", "annotations", "--output", tmp_path / "a.json")
    lamps("export", "detections", "--run", "detect", "--output", tmp_path / "d.json")
    database = json.loads((tmp_path / "a.json").read_text())["database"]
    results = json.loads((tmp_path / "d.json").read_text())["results"]
    assert database["p1"]["annotations"] == [{"label": "strike", "segment": [0, 2]}]
    assert database["s4"]["annotations"][1] == {"label": "strike", "segment": [3.5, 4.5]}
    assert set(results) == {"s4", "s5"}
    for clip_id, found in results.items():
        for true in database[clip_id]["annotations"]:
            best = max((e for e in found if e["label"] == true["label"]), key=lambda e: e["score"])
            assert best["segment"] == pytest.approx(true["segment"], abs=0.3)
    assert "Give a run of detect" in lamps("export", "detections", "--run", "type", status=2).err


def test_features_are_one_npy_a_clip(lamps, tmp_path):
    lamps("export", "features", "--features", RGB, "--output", tmp_path / "npy")
    assert len(list((tmp_path / "npy").iterdir())) == 18
    assert (np.load(tmp_path / "npy" / "p3.npy") == lamps.workspace.features("p3", RGB)).all()


def test_raw_frames_follow_mmaction2s_layout(mlb, numbered, tmp_path):
    rows = [("a b", 1, "train", "ball;swing"), ("c", 2, "test", "swing"), ("d", 3, "test", "")]
    mlb.index_rows(
        [
            {
                "clip_id": key,
                "video": numbered(),
                "start": at,
                "end": at + 0.2,
                "subset": part,
                "labels": labels,
            }
            for key, at, part, labels in rows
        ]
    )
    mlb("download")
    mlb("extract", "--size", 64)
    folder = tmp_path / "raw"
    assert "1 clip with no label" in mlb("export", "frames", "--output", folder).err
    assert (folder / "classes.txt").read_text() == "ball\nswing\n"
    assert (folder / "train.txt").read_text() == "a%20b 5 0 1\n"
    assert (folder / "test.txt").read_text() == "c 5 1\n"
    assert len(list((folder / "c").iterdir())) == 15
    picture = cv2.imread(str(folder / "c" / "img_00005.jpg"))[..., ::-1]
    assert np.abs(picture - mlb.workspace.frames("c")[4].astype(int)).mean() < 2
    across = (
        cv2.imread(str(folder / "c" / "flow_x_00001.jpg"), cv2.IMREAD_GRAYSCALE) / 255 * 40 - 20
    )
    assert np.abs(across - mlb.workspace.flow("c")[0, ..., 0]).mean() < 0.15
    mlb("extract", "--size", 64, "--fps", 10, "--no-flow")
    mlb("export", "frames", "--fps", 10, "--output", folder, "--force")
    assert sorted(f.name for f in (folder / "c").iterdir()) == ["img_00001.jpg", "img_00002.jpg"]


@pytest.mark.parametrize(
    ("task", "source"), [("type", "rgb"), ("activity", "flow"), ("detect", RGB)]
)
def test_the_dataset_has_the_parts_and_targets_that_training_had(lamps, task, source):
    dataset = mlbcli.ClipDataset(lamps.workspace, source, "test", task=task, fps=FPS)
    stored = lamps.run_file(task, "predictions")
    assert dataset.clip_ids == stored.clip_id.unique().tolist()
    dataset[0]
    sent = pickle.loads(pickle.dumps(dataset))
    (batch,) = torch.utils.data.DataLoader(sent, 8, collate_fn=dataset.collate)
    assert batch.targets.flatten(0, -2).tolist() == np.stack(stored.target).tolist()
    assert batch.values.shape[:2] == batch.mask.shape
    with pytest.raises(mlbcli.MlbError, match="mlb extract --fps 25"):
        mlbcli.ClipDataset(lamps.workspace)


def test_unknown_labels_missing_subsets_and_flags_read_back(mlb, tmp_path):
    place = {"start": 0, "end": 1}
    mlb.index_rows([{"video": "a", **place, "labels": "", "subset": "test"}], "a.csv")
    mlb.index_rows([{"video": "b", **place, "speed": 90, "flags": "Model labeled"}], "b.csv")
    mlb("export", "clips", "--output", path := tmp_path / "out.csv")
    (other := Mlb(tmp_path / "other"))("index", path)
    clips = [each.workspace.clips().drop(columns="annotation_file") for each in (mlb, other)]
    pd.testing.assert_frame_equal(*clips)
    assert clips[1].labels.isna().tolist() == [False, True]
    assert list(clips[1]["flags"][1]) == ["model-labelled"]


def event_map(database, results, least_iou):
    """By ActivityNet's protocol on the testing subset, but with no interpolation."""
    truths = defaultdict(list)
    for clip_id, entry in database.items():
        for event in entry["annotations"] if entry["subset"] == "testing" else ():
            truths[event["label"]].append((clip_id, *event["segment"]))
    found = [(e["score"], e["label"], key, *e["segment"]) for key in results for e in results[key]]
    assert {label for _, label, *_ in found} <= truths.keys()
    precisions = []
    for label, true in truths.items():
        unmatched, hits = set(true), []
        for _, _, clip_id, start, end in sorted((e for e in found if e[1] == label), reverse=True):
            ious = {
                (key, a, b): (min(end, b) - max(start, a)) / (max(end, b) - min(start, a))
                for key, a, b in unmatched
                if key == clip_id
            }
            hits.append(bool(ious) and max(ious.values()) >= least_iou)
            if hits[-1]:
                unmatched.remove(max(ious, key=ious.get))
        precisions.append((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].sum() / len(true))
    return np.mean(precisions)


@pytest.mark.parametrize(("split", "has_all"), [("clean", True), ("game", True), ("clean", False)])
def test_the_activitynet_pair_gives_the_event_map_of_eval(mlb, tmp_path, split, has_all):
    # With events of whole steps, overlaps would equal a threshold, and rounding would decide.
    mlb("index", small_release(tmp_path / "release", event_s=1.93))
    plant(mlb, "toy", telling(mlb, 0.7), *(() if has_all else ("--games", "game0,game1")))
    mlb(
        "train",
        "--task",
        "detect",
        "--head",
        "mean",
        "--split",
        split,
        "--epochs",
        4,
        "--name",
        "d",
    )
    chosen = ("--split", split) if has_all else ("--run", "d")
    mlb("export", "annotations", *chosen, "--output", tmp_path / "a.json")
    mlb("export", "detections", "--run", "d", "--output", tmp_path / "d.json")
    database = json.loads((tmp_path / "a.json").read_text())["database"]
    results = json.loads((tmp_path / "d.json").read_text())["results"]
    metrics = mlb("eval", "--json").json[0]["metrics"]
    assert 0.1 < metrics["event_map_0.5"] < 0.95
    for iou in (0.3, 0.5, 0.7):
        assert event_map(database, results, iou) == pytest.approx(metrics[f"event_map_{iou}"])
