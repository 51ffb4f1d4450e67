"""Events with classes of one's own, from a table and from ActivityNet's layout."""

import json

import numpy as np
import pytest

from mlbcli.annotations.read import read_annotations
from mlbcli.core.errors import MlbError
from tests.support.cli import Mlb
from tests.support.planted import plant, small_release

TABLE = "video,start,end,label,kind\nv,2,4,Serve,event\nv,30,33.5,smash,event\n"
EVENTS = [("serve", 2, 4), ("smash", 30, 33.5)]


def read(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps({"database": content}))
    return read_annotations([path], lambda name, location: name)


def timed(annotations):
    return [(event.label, event.start_s, event.end_s) for event in annotations.events]


def entry(subset, *segments, duration=40):
    events = [{"label": "Serve", "segment": segment} for segment in segments]
    return {"subset": subset, "duration": duration, "annotations": events}


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.replace("event", "continuous"),
        TABLE.replace(",event", "").replace("label,kind", "event"),
    ],
)
def test_a_video_with_only_events_is_one_continuous_clip(tmp_path, table):
    annotations = read(tmp_path / "events.csv", table)
    (clip,) = annotations.clips.values()
    assert (clip.kind, clip.labels, clip.is_whole_file) == ("continuous", ("serve", "smash"), True)
    assert timed(annotations) == EVENTS


def test_events_are_cut_to_the_stretches_that_hold_them(tmp_path):
    annotations = read(tmp_path / "events.csv", TABLE + "v,0,32,,continuous\nv,32,60,,continuous\n")
    assert timed(annotations) == [("serve", 2, 4), ("smash", 30, 32), ("smash", 32, 33.5)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE + "v,0,10,,continuous\n", "row 3: this event lies in none"),
        (TABLE.replace("smash", ""), "row 3: an event needs a start, an end and a label"),
        ("video,start,end,event,subset\nv,1,2,a,train\nv,3,4,a,test\n", "row 3: .* for testing"),
        ("video,start,end,labels,kind\nv,0,99,a;b,continuous\n", "row 2: .* of the kind event"),
    ],
)
def test_bad_events_are_named(tmp_path, table, message):
    with pytest.raises(MlbError, match=message):
        read(tmp_path / "events.csv", table)


@pytest.mark.parametrize(
    ("database", "subsets"),
    [
        (
            {
                "a": entry("training", [1, 2]),
                "b": entry("validation", [1, 2]),
                "c": entry("testing"),
            },
            {"a": "training", "b": "testing"},
        ),
        (
            {"a": entry("Validation", ["1", "2"]), "b": entry("Test", [1, 2])},
            {"a": "training", "b": "testing"},
        ),
    ],
    ids=["ActivityNet", "THUMOS"],
)
def test_subsets_are_used_as_their_dataset_means_them(tmp_path, database, subsets):
    annotations = read(tmp_path / "events.json", database)
    assert {key: clip.subset for key, clip in annotations.clips.items()} == subsets
    assert timed(annotations) == [("serve", 1, 2)] * 2


def test_a_segment_may_end_just_past_its_video_but_not_be_in_frames(tmp_path):
    path = tmp_path / "events.json"
    assert timed(read(path, {"a": entry(None, [38, 40.2], [5, 5])})) == [("serve", 38, 40)]
    with pytest.raises(MlbError, match=r'entry "a": the "serve" segment is \[300, 900\]'):
        read(path, {"a": entry(None, [300, 900])})


def test_mlbs_own_export_comes_back(mlb, tmp_path):
    mlb("index", small_release(tmp_path / "release", games=2, pitches=6))
    mlb("export", "annotations", "--output", path := tmp_path / "all.json")
    (again := Mlb(tmp_path / "again"))("index", path)
    for name, columns in ("clips", ["kind", "video_id", "labels"]), ("events", ["label"]):
        before, after = (
            each.manifest(name).sort_values(["clip_id", "label" if name == "events" else "kind"])
            for each in (mlb, again)
        )
        assert after[columns].map(str).values.tolist() == before[columns].map(str).values.tolist()
        np.testing.assert_allclose(
            after[["start_s", "end_s"]], before[["start_s", "end_s"]], atol=1e-5
        )


def test_detect_learns_classes_of_ones_own(mlb, tmp_path):
    chance, classes, database = np.random.default_rng(0), ["rally", "serve"], {}
    for number in range(20):
        starts = chance.integers(1, 6), chance.integers(10, 15)
        events = [
            {"label": label, "segment": [int(start), int(start) + 4]}
            for label, start in zip(chance.permutation(classes), starts, strict=True)
        ]
        database[f"match{number}"] = {"duration": 20, "annotations": events}
    (path := tmp_path / "tennis.json").write_text(json.dumps({"database": database}))
    mlb("index", path)

    def features_of(clip, generator):
        features = generator.normal(size=(40, 4))
        for event in database[clip.clip_id]["annotations"]:
            start, end = event["segment"]
            features[2 * start : 2 * end, classes.index(event["label"])] += 6
        return features

    plant(mlb, "planted", features_of)
    (result,) = mlb("run", "--task", "detect", "--head", "frame", "--epochs", 30, "--json").json
    assert result["classes"] == classes
    assert result["metrics"]["map"] > 0.95 > 0.3 > result["baseline"]["map"]


def test_features_need_the_length_of_a_video_that_is_not_there(mlb, tmp_path):
    (path := tmp_path / "events.csv").write_text(TABLE)
    mlb("index", path)
    np.save(tmp_path / "v.npy", np.ones((50, 4)))
    said = mlb("features", "--import", tmp_path, "--name", "own", status=2).err
    assert 'The length of "v" is not known' in said
