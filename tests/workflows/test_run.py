"""`mlb run`, and the advice of `mlb status`."""

import json
import shlex
import tarfile
import threading

import numpy as np
import pytest

from mlbcli.core.options import fingerprint
from mlbcli.store.layout import Store
from tests.support.cli import Mlb
from tests.support.people import import_poses, pitcher, scene
from tests.support.planted import in_format_2
from tests.support.server import Fault

RESNET = "timm/resnet18.a1_in1k"
SMALL = ("--backbone", RESNET, "--size", 32, "--fps", 5)
RUN = ("run", "--epochs", 2, "--workers", 1)
WORK = ("Disk estimate", "Extracting", "Computing", "Training")


@pytest.fixture
def table(tube, indexed, tmp_path):
    """Two games, each with four pitches, one of which has no speed, and a negative."""
    lines = ["clip_id,video,start,end,labels,speed,kind,subset"]
    for game, subset, variant in (("one", "training", "even"), ("two", "testing", "open groups")):
        link = tube.offer(game, indexed(variant))
        for n in range(4):
            times, speed = f"{8 * n + 2},{8 * n + 2.6}", 90 + n if n else ""
            lines.append(f"{game}{n},{link},{times},{'ab'[n % 2]},{speed},,{subset}")
        lines.append(f"{game}-negative,{link},35,35.6,,,negative,")
    (path := tmp_path / "clips.csv").write_text("\n".join(lines))
    return path


def work_in(reply):
    return [word for word in WORK if word in reply.err]


def manifest_files(mlb):
    return {path: path.read_bytes() for path in mlb.root.glob("manifests/*") if path.is_file()}


def advice(mlb):
    return mlb("status", "--json").json["next"]


def test_it_does_the_tasks_work_alone_and_equals_the_five_commands(mlb, table, server, tmp_path):
    first = mlb(*RUN, table, *SMALL, "--json")
    assert sorted(mlb.manifest("frames").clip_id) == [
        f"{g}{n}" for g in ("one", "two") for n in range(4)
    ]
    assert mlb.manifest("videos").parts.notna().all()
    assert first.json == mlb("eval", "--json").json
    assert first.json[0]["two_stream"]

    chain = Mlb(tmp_path / "chain")
    steps = (
        ("index", table),
        ("download",),
        ("extract", *SMALL[2:]),
        ("features", *SMALL[:2], *SMALL[4:]),
    )
    for step in (*steps, ("train", "--epochs", 2)):
        chain(*step)
    assert chain("eval", "--json").json == first.json
    assert work_in(chain(*RUN)) == []

    server.requests.clear()
    mlb("clean", "extract")
    again = mlb(*RUN)
    assert (work_in(again), server.requests) == ([], [])
    assert again.out == mlb("eval").out
    assert {step["missing"] for step in mlb(*RUN, "--dry-run", "--json").json} == {0}


def test_another_task_adds_its_clips_and_makes_no_run_stale(mlb, table):
    mlb(*RUN, table, *SMALL, "--stream", "rgb", "--task", "speed")
    assert len(mlb.manifest("features")) == 6
    assert set(mlb.manifest("chunks").stream) == {"rgb"}
    said = mlb(*RUN, "--task", "pitch").err
    assert "extract: 4 clips done.\n" in said
    assert [run["stale"] for run in mlb("eval", "--json").json] == [False, False]
    assert work_in(mlb(*RUN, "--task", "speed")) == []
    assert work_in(mlb(*RUN, "--stream", "both")) == list(WORK[1:])
    assert f"on {RESNET}-rgb-10 and" in mlb(*RUN, "--fps", 10, "--dry-run").err


def test_a_run_of_version_0_2_that_counted_unlabelled_clips_stays_current(mlb, table):
    mlb(*RUN, table, *SMALL, "--stream", "rgb")
    mlb("train", "--task", "speed", "--epochs", 2)
    (path,) = mlb.root.glob("runs/speed*/run.json")
    card, rows = in_format_2(path), Store(mlb.root).features.read().values()
    as_then = fingerprint(sorted((row.clip_id, row.crc32) for row in rows))
    assert card["settings"]["feature_files"] != as_then
    card["settings"]["feature_files"] = as_then
    path.write_text(json.dumps(card))
    assert mlb.stage("train") == (2, 0, 0, 0)
    assert work_in(mlb(*RUN, "--task", "speed")) == []
    assert "already trained" in mlb("train", "--task", "speed", "--epochs", 2).err


def test_the_next_video_downloads_while_the_last_is_extracted(mlb, table, server):
    extracted, waits = threading.Event(), []

    def hold_back_the_second(number, path):
        while path == "/watch/two" and not extracted.wait(0.05) and len(waits) < 1200:
            waits.append(path)
            if Store(mlb.root).frames.read():
                extracted.set()

    server.misbehave = hold_back_the_second
    assert "extract: 8 clips done" in mlb(*RUN, table, *SMALL, "--stream", "rgb").err
    assert extracted.is_set()


def test_a_dry_run_of_the_release_counts_its_work_and_does_none(mlb, real_data):
    mlb("index", real_data / "annotations")
    steps = {step["step"]: step for step in mlb("run", "--dry-run", "--json").json}
    assert {name: step["missing"] for name, step in steps.items()} == {
        "download": 20,
        "extract at 25 fps": 5846,
        "features inception-v3 at 25 fps": 5846,
        "train": 2,
    }
    assert steps["download"]["download_bytes"] == pytest.approx(0.26 * 136e9, rel=0.05)
    assert all(step["seconds"] > 0 < step["bytes"] for step in steps.values())
    assert "Download" in mlb("run", "--dry-run").out
    assert not [path for path in (mlb.root / "data").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--task", "bunt"), "Unknown task"),
        (("--task", "type"), "needs two pitch types"),
        (("--head", "tgm"), 'no head "tgm"'),
        (("--backbone", "vgg"), "Unknown backbone"),
        (("--backbone", "timm/nothing"), "no pretrained model"),
        (("--features", "mine"), 'No features named "mine"'),
        (("--head", "stgcn", "--fps", 10), "do not apply"),
        (("--games", "three"), "No clips are from three"),
        (("--games", "one"), "leaves no test clips"),
        (("--from", "nowhere"), "no folder"),
    ],
)
def test_a_wrong_request_is_refused_before_any_download(mlb, table, server, options, said):
    assert said in mlb(*RUN, table, *options, status=2).err
    assert not server.requests


def test_a_stopped_download_trains_nothing_and_a_later_run_goes_on(mlb, table, server):
    server.misbehave = lambda _, path: Fault(429) if "two" in path else None
    for command in ((*RUN, table, *SMALL, "--retries", 0), ("reproduce", "--table", 4, *SMALL[:4])):
        said = mlb(*command, status=1).err
        assert "limiting our requests" in said
        assert "Training" not in said
        assert "Going on" not in said
    server.misbehave = lambda *_: None
    assert "download: 1 video done.\n" in mlb(*RUN, *SMALL).err


def test_a_lost_video_is_reported_and_the_table_counts_its_clips(mlb, table, tube):
    table.write_text(f"{table.read_text()}\nlost,{tube.link('lost')},1,2,a,90,,testing")
    reply = mlb(*RUN, table, *SMALL, "--stream", "rgb", "--json", status=1)
    assert "no such video" in reply.err
    assert reply.json[0]["clips_missing"] == 1
    assert advice(mlb) == "mlb eval"


def test_with_no_video_at_all_it_says_that_no_run_can_be_made(mlb, table, server):
    server.files.clear()
    assert "No run can be made" in mlb(*RUN, table, *SMALL, status=1).err


def test_imports_are_used_as_they_are_and_need_no_video(mlb, table, server, tmp_path):
    mlb("index", table)
    clips = [f"{game}{n}" for game in ("one", "two") for n in range(4)]
    import_poses(mlb, {key: scene(6, pitcher(lift=n % 2)) for n, key in enumerate(clips)})
    assert mlb(*RUN, "--head", "max", "--json").json[0]["features"] == "pose"
    for n, key in enumerate(clips):
        np.save(tmp_path / f"{key}.npy", np.full((3, 2), n % 2, np.float32))
    mlb("features", "--import", tmp_path, "--name", "mine")
    assert mlb(*RUN, "--json").json[0]["features"] == "mine"
    assert not server.requests


def test_a_stored_set_keeps_its_crop_until_another_is_named(mlb, table):
    def crops():
        return mlb.manifest("feature_sets").crop.tolist()

    mlb(*RUN, table, *SMALL, "--stream", "rgb", "--crop", "centre")
    assert "goes on with the centre crop" in mlb(*RUN, "--task", "pitch", "--stream", "both").err
    mlb("features", *SMALL[:2], *SMALL[4:])
    assert (crops(), mlb.stage("train")) == (["centre"] * 2, (3, 0, 0, 0))
    mlb(*RUN, "--crop", "pitch")
    assert crops() == ["pitch"] * 2


def test_the_released_workspace_goes_on_with_the_features_that_have_the_labels(real_data, tmp_path):
    with tarfile.open(real_data / "released-0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    mlb = Mlb(tmp_path / "released-0.2.0")
    assert (mlb.stage("train"), advice(mlb)) == ((3, 0, 0, 0), "mlb eval")
    assert mlb(*RUN, "--json").json[0]["features"] == f"{RESNET}-rgb-25"
    assert set(mlb.manifest("feature_sets").crop.dropna()) == {"centre"}
    assert mlb.stage("train")[1:3] == (0, 0)


def test_where_no_table_can_be_made_the_advice_keeps_to_the_fetched_parts(mlb, table):
    table.write_text("\n".join(table.read_text().splitlines()[:6]))
    mlb("index", table)
    assert "Run: mlb download --task activity" in mlb("extract", "--task", "activity", status=2).err
    mlb("download", "--task", "activity")
    assert "25 --task activity" in mlb("features", "--task", "activity", status=2).err
    assert advice(mlb) == "mlb extract"
    mlb("extract", *SMALL[2:])
    assert advice(mlb) == "mlb features"


def test_following_the_advice_ends_in_a_table(mlb, table):
    assert advice(mlb) == "mlb run"
    table.write_text(table.read_text().replace(",labels,", ",notes,"))
    mlb("index", table)
    mlb("download", "--task", "speed")
    mlb("extract", *SMALL[2:], "--no-flow", "--limit", 5, "--task", "speed")
    mlb("features", *SMALL[:2], *SMALL[4:])
    assert advice(mlb) == "mlb run --task speed"
    mlb("train", "--task", "speed", "--epochs", 1)
    assert advice(mlb) == f"mlb run --task speed --features {RESNET}-rgb-5"
    assert "extract: 1 clip done" in mlb(*shlex.split(advice(mlb))[1:]).err
    assert advice(mlb) == "mlb eval"


def test_it_clears_up_after_stages_that_were_killed_with_their_work_done(mlb, table):
    mlb(*RUN, table, *SMALL, "--stream", "rgb")
    store = Store(mlb.root)
    before = manifest_files(mlb)
    for manifest in (store.videos, store.frames, store.features):
        manifest.record(manifest.read().values())
        manifest.path.unlink()
    store.runs.path.rename(store.runs.path.with_name(".runs.parquet.draft"))
    (scratch := mlb.root / "data" / ".scratch-chunks").mkdir()
    assert work_in(mlb(*RUN)) == []
    assert manifest_files(mlb) == before
    assert not scratch.exists()
