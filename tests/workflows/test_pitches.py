"""`mlb pitches`, on the demo's drawn pitches, whose truth is known, and on the real ones."""

import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mlbcli.workflows.demo.drawing import Drawing
from mlbcli.workflows.demo.script import RELEASE_S, Game, Pitch
from tests.support.extras import needs_pose
from tests.support.labelled_pitches import CHANGES, changed, originals, score
from tests.support.videos import decode

pytestmark = needs_pose

FASTBALL = Pitch(0, "called strike", "fastball", 95, "training", jitter=0)
CURVEBALL = replace(FASTBALL, pitch_type="curveball", speed_mph=77, start_s=2.9)


def draw(path, pitches, seconds):
    Drawing(Game("drawn", 3, pitches, [], seconds), path).run()
    return path


@pytest.fixture(scope="module")
def one_pitch(tmp_path_factory):
    return draw(tmp_path_factory.mktemp("drawn") / "=one é.mp4", [FASTBALL], 2.6)


def test_a_drawn_pitch_with_everything_to_look_at(mlb, one_pitch, tmp_path):
    sheet, overlay, clips = tmp_path / "a" / "sheet.png", tmp_path / "over.mp4", tmp_path / "clips"
    looks = "--sheet", sheet, "--overlay", overlay, "--clips", clips
    ((pitch,),) = [each["pitches"] for each in mlb("pitches", one_pitch, "--json", *looks).json]
    assert not mlb.root.exists()
    assert pitch["release_s"] == pytest.approx(RELEASE_S, abs=0.025)
    assert (pitch["hand"], pitch["ending"], pitch["note"]) == ("R", "mitt", None)
    assert pitch["speed_mph"] == pytest.approx(95, abs=4.5)
    pictures, drawn = (decode(video, 320, 180) for video in (one_pitch, overlay))
    for time_s, x, y in pitch["ball"]:
        assert pictures[round(time_s * 59.94)][round(y), round(x)].min() > 200

    assert len(drawn) == len(pictures) == len(decode(*clips.iterdir()))
    changes = [np.abs(a.astype(int) - b)[40:].max() for a, b in zip(pictures, drawn, strict=True)]
    assert min(changes[:140]) > 100
    assert Image.open(sheet).width > 4 * Image.open(sheet).height


def test_bad_input_is_named_and_nothing_is_lost(mlb, numbered, tmp_path):
    (text := tmp_path / "text.mp4").write_text("no video")
    (mine := tmp_path / "mine.png").write_text("mine")
    (table := tmp_path / "mine.csv").write_text("mine")
    for arguments, reason in (
        ((text,), "text.mp4"),
        ((numbered(), "--sheet", mine), "did not draw it"),
        ((numbered(), "--output", table), "--force"),
        ((numbered(), "--output", "a.txt"), ".json or .csv"),
        ((numbered(), text, "--overlay", tmp_path / "o.mp4"), "one video"),
        ((numbered(), "--start", 900), "not a part"),
    ):
        assert reason in mlb("pitches", *arguments, status=2).err
    assert mine.read_text() == table.read_text() == "mine"
    (answer,) = mlb("pitches", text, numbered(), "--end", 1, "--json", status=1).json
    assert answer["pitches"] == []


@pytest.mark.slow
def test_a_montage_becomes_a_dataset_with_releases_and_the_set_ball(mlb, tmp_path):
    video = draw(tmp_path / "montage.mp4", [FASTBALL, CURVEBALL], 5.6)
    mlb("pitches", video, "--output", table := tmp_path / "found.csv")
    mlb("index", table)
    clips = pd.read_parquet(mlb.root / "manifests" / "clips.parquet").sort_values("start_s")
    assert [list(flags) for flags in clips["flags"]] == [["model-labelled"]] * 2
    assert clips.end_s.iloc[0] <= clips.start_s.iloc[1]
    mlb("pose")
    rows = pd.read_parquet(mlb.root / "manifests" / "poses.parquet").query("name == 'pose'")
    assert sorted(rows.release_s) == pytest.approx([RELEASE_S, 2.9 + RELEASE_S], abs=0.025)
    fast, curve = (mlb.workspace.features(clip, "ball") for clip in clips.clip_id)
    assert (fast[0, 8], curve[0, 8]) == pytest.approx((95, 77), abs=4.5)
    assert fast[:, 0].sum() / 25 == pytest.approx(0.43, abs=0.05)
    assert curve[0, 6] > 2 * fast[0, 6] > 0
    assert "2 already done" in mlb("pose").err
    mlb("pose", "--sheet", sheet := tmp_path / "sheet.png")
    assert Image.open(sheet).height > 400
    mlb("clean", "pose")
    assert not list(mlb.root.glob("data/poses/*/*"))


@pytest.mark.slow
def test_a_killed_scan_resumes_with_the_same_answer(mlb, tmp_path):
    # The second is thrown just where two stretches meet.
    pitches = [FASTBALL, replace(CURVEBALL, start_s=24 - RELEASE_S), replace(FASTBALL, start_s=49)]
    video = draw(tmp_path / "long.mp4", pitches, 52)
    cache = Path(os.environ["XDG_CACHE_HOME"]) / "mlb" / "pitches"
    whole = mlb("pitches", video, "--json").json
    releases_s = [pitch["release_s"] for pitch in whole[0]["pitches"]]
    assert releases_s == pytest.approx([RELEASE_S, 24, 49 + RELEASE_S], abs=0.025)
    with mlb.start("pitches", video, "--workers", 1) as process:
        while process.poll() is None and not list(cache.glob("*/*.json")):
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    (record, *_) = sorted(cache.glob("*/*.json"))
    record.write_text(record.read_text().replace('"hand":"R"', '"hand":"L"', 1))
    whole[0]["pitches"][0]["hand"] = "L"
    assert mlb("pitches", video, "--json").json == whole
    assert not list(cache.iterdir())


@pytest.mark.slow
def test_the_labelled_real_pitches(mlb, real_data):
    clips = originals(real_data)
    paths = [*(clip.path for clip in clips), real_data / "footage" / "neg1.mp4"]
    *answers, negative = mlb("pitches", *paths, "--json").json
    total = score(clips, answers)
    assert (total.invented, negative["pitches"], total.slowed_with_a_speed) == (0, [], 0)
    assert total.hand == total.found >= total.timely >= 27
    assert min(total.wrist, total.ball) >= 27
    assert len(total.speeds) >= 15
    assert total.speed_error_mph < 2
    assert max(len(answer["pitches"]) for answer in answers) == 3


@pytest.mark.slow
def test_answers_survive_changes_to_the_video(mlb, real_data, tmp_path):
    names = "darvish_at_phi_4.mp4", "minors_tulsa38_2.mp4", "hd60_curveball_77.4mph.mp4"
    clips = [clip for clip in originals(real_data) if clip.path.name in names]
    copies = [changed(clip, change, tmp_path) for clip in clips for change in CHANGES]
    total = score(copies, mlb("pitches", *(copy.path for copy in copies), "--json").json)
    assert (total.timely, total.hand, total.wrist, total.ball, total.invented) == (12,) * 4 + (0,)
    assert len(total.speeds) >= 5
    assert total.speed_error_mph < 3
