import hashlib
import json

import pyarrow.parquet as pq
import pytest
from pytest import approx  # noqa: PT013

from mlbcli.annotations import mlb_youtube
from tests.support.planted import small_release


def test_the_release_has_the_documented_counts(mlb, real_data):
    mlb("index", real_data / "annotations")
    found = mlb("audit", "--json").json
    segmented, negative, continuous = (
        found["clips"][kind] for kind in ("segmented", "negative", "continuous")
    )
    keys = ("total", "training", "testing", "videos", "shortest_s", "longest_s", "repaired_times")
    assert [segmented[key] for key in keys] == [5846, 4665, 1181, 20, 7, 7, 94]
    assert [negative[key] for key in keys] == [2983, 0, 0, 14, 4, 5, 0]
    assert [continuous[key] for key in keys] == [2128, 1698, 430, 20, 95, 125, 36]
    assert segmented["repaired_videos"] == ["69IR_xSLCqY", "bvRXWmVhJqw"]
    hours = [found[key] for key in ("clip_hours", "covered_hours", "video_hours_at_least")]
    assert hours == approx([80.6, 45.5, 75.4], abs=0.05)
    assert list(found["leaks"]["continuous"].values()) == approx([351, 547, 0.53, 20], abs=0.005)
    assert list(found["leaks"]["segmented"].values())[:2] == [15, 32]
    assert found["negatives"] == {"overlap_a_pitch": 2170, "clean": 813}
    assert list(found["duplicates"].values()) == [15, 41, 11, 2]
    assert [c["clips"] for c in found["classes"].values()] == [
        2129,
        3717,
        2676,
        2065,
        1116,
        955,
        3,
        14,
    ]
    assert [name for name, c in found["classes"].items() if c["test_clips"] == 1] == [
        "bunt",
        "hit by pitch",
    ]
    assert list(found["pitch_types"].values()) == [3290, 1109, 436, 364, 362, 226]
    assert list(found["speeds"].values()) == [59, 69.1, 103.7]
    assert list(found["events"].values())[:3] == [15239, 10, 72]
    assert {
        name: (t["offset_s"], t["duration_s"]) for name, t in found["events"]["templates"].items()
    } == {
        "swing": (4.2, 1.75),
        "ball": (4.2, 2.8),
        "strike": (5.25, 1.4),
        "hit by pitch": (5.32, 1.68),
        "hit": (5.46, 1.19),
        "foul": (5.6, 0.7),
        "bunt": (5.6, 1.4),
        "in play": (5.95, 1.05),
    }
    assert (found["captions"]["lines"], found["captions"]["videos_without"]) == (5372, 6)
    assert list(found["no_video_scores"].values()) == approx(
        [0.275, 0.013, 0.567, 0.795, 4.827, 5.924], abs=6e-4
    )

    clip = mlb.manifest("clips", "clip_id").loc["KGEIVDCS4A54"]
    assert (clip.start_s, list(clip["flags"])) == (approx(11215.9, abs=0.05), ["wrapped-time"])
    printed = mlb("audit").out
    assert "2,170 negatives overlap" in printed
    assert max(map(len, printed.splitlines())) <= 80


def test_the_pinned_hashes_are_those_of_the_release(real_data):
    for name, digest in mlb_youtube.SHA256.items():
        content = (real_data / "annotations" / f"mlb-youtube-{name}.json").read_bytes()
        assert hashlib.sha256(content).hexdigest() == digest


@pytest.mark.parametrize("tampered", [False, True])
def test_no_path_fetches_the_release_and_checks_its_hashes(
    mlb, server, monkeypatch, tmp_path, tampered
):
    content = (small_release(tmp_path / "release") / "segmented.json").read_bytes()
    server.files["mlb-youtube-segmented.json"] = content + b" " * tampered
    monkeypatch.setattr(mlb_youtube, "RELEASE_URL", f"{server.url}/")
    monkeypatch.setattr(mlb_youtube, "SHA256", {"segmented": hashlib.sha256(content).hexdigest()})
    if tampered:
        assert "does not have its pinned hash" in mlb("index", status=2).err
        assert not (mlb.root / "manifests" / "clips.parquet").exists()
    else:
        assert "Indexed 120 clips" in mlb("download", status=1).err


def test_manifests_are_typed_and_versioned(mlb, tmp_path):
    mlb("index", small_release(tmp_path / "release"))
    path = mlb.root / "manifests" / "clips.parquet"
    table = pq.read_table(path)
    assert table.schema.metadata[b"mlb_format_version"] == b"2"
    assert [str(table[name].type) for name in ("start_s", "speed_mph")] == ["double", "double"]
    pq.write_table(table.replace_schema_metadata({"mlb_format_version": "3"}), path)
    assert "Upgrade mlb" in mlb("audit", status=2).err


def row(clip_id, start=0):
    return {"clip_id": clip_id, "video": "game", "start": start, "end": start + 5}


def test_a_file_replaces_its_own_clips_and_keeps_those_of_others(mlb):
    mlb.index_rows([row("a"), row("b")], "first.csv")
    mlb.index_rows([row("c")], "second.csv")
    assert "Removed 1 clip" in mlb.index_rows([row("a", 1)], "first.csv").err
    assert mlb.manifest("clips", "clip_id").start_s.to_dict() == {"c": 0, "a": 1}
    assert (
        "already indexed, differently" in mlb.index_rows([row("c", 9)], "third.csv", status=2).err
    )
    mlb("index", mlb.root.parent / "third.csv", "--replace")
    assert mlb.manifest("clips", "clip_id").start_s.to_dict() == {"c": 9}


def test_a_bad_file_changes_nothing(mlb, tmp_path):
    folder = small_release(tmp_path / "release")
    mlb("index", folder)
    before = {path: path.read_bytes() for path in mlb.root.glob("manifests/*.parquet")}
    (folder / "negative.json").write_text(json.dumps({"n": {"ytid": "game0", "interval": [5, 1]}}))
    assert 'negative.json, entry "n"' in mlb("index", folder, status=2).err
    assert before == {path: path.read_bytes() for path in mlb.root.glob("manifests/*.parquet")}


def test_files_of_one_name_are_told_apart_unless_the_first_has_moved(mlb, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
    mlb.index_rows([row("shared"), row("own")], "a/labels.csv")
    assert "differently" in mlb.index_rows([row("shared", 1)], "b/labels.csv", status=2).err
    (tmp_path / "a" / "labels.csv").unlink()
    mlb.index_rows([row("renamed", 1)], "b/labels.csv")
    assert list(mlb.manifest("clips").clip_id) == ["renamed"]
