import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import webvtt

from mlbcli.workflows.predict.findings import Findings, Prediction
from mlbcli.workflows.predict.layout import windows
from mlbcli.workflows.predict.text import to_webvtt
from tests.support.cli import Mlb
from tests.support.lamps import BACKBONE, FPS, LAMPS, write_game
from tests.support.planted import in_format_2, plant
from tests.support.videos import decode, ffmpeg, lose_packets

UNSEEN = ["strike", "strike", "ball", "strike", "ball", "ball", "strike"]
LOG = ("--run", "frame", "--run", "type", "--run", "speed")


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return write_game(tmp_path_factory.mktemp("new") / "=new game: é.mp4", UNSEEN)


def game(mlb):
    return mlb.root / "data" / "videos" / "game.mp4"


def stored(mlb, run, clip_id, column="score"):
    rows = mlb.run_file(run, "predictions")
    return np.stack(rows[rows.clip_id == clip_id][column])


def test_a_test_clip_gets_its_stored_scores_from_the_runs_folders_alone(lamps, mlb, tmp_path):
    lamps("cut", "--kind", "segmented")
    runs = []
    for name in ("activity", "activity-flow", "type", "speed"):
        runs += ["--run", shutil.copytree(lamps.root / "runs" / name, tmp_path / name)]
    (found,) = mlb("predict", lamps.root / "data/cuts/segmented/p9.mp4", *runs, "--json").json
    (clip,) = found["clips"]
    logits = sum(stored(lamps, run, "p9", "logit")[0] for run in ("activity", "activity-flow")) / 2
    assert list(clip["scores"]["activity"].values()) == pytest.approx(
        1 / (1 + np.exp(-logits)), abs=0.02
    )
    assert list(clip["scores"]["type"].values()) == pytest.approx(
        stored(lamps, "type", "p9")[0], abs=0.02
    )
    assert clip["speed_mph"] == pytest.approx(stored(lamps, "speed", "p9").item(), abs=0.5)
    assert (clip["labels"], clip["pitch_type"]) == (["strike"], "curveball")
    assert not mlb.root.exists()
    assert not [
        p for p in Path(os.environ["XDG_CACHE_HOME"], "mlb/predict").iterdir() if p.is_dir()
    ]


def test_a_test_clips_own_span_gives_its_stored_scores(lamps):
    span = ("--start", 27, "--end", 29)
    (clip,) = lamps("predict", game(lamps), *span, "--run", "activity-flow", "--json").json[0][
        "clips"
    ]
    wanted = stored(lamps, "activity-flow", "p9")[0]
    assert list(clip["scores"]["activity"].values()) == pytest.approx(wanted, abs=0.001)


def test_a_broadcast_gives_its_pitch_log_which_can_be_indexed(lamps, unseen, mlb, tmp_path):
    extras = (
        "--output",
        tmp_path / "log.csv",
        "--clips",
        tmp_path / "cuts",
        "--overlay",
        tmp_path / "o.mp4",
    )
    lamps("predict", unseen, *LOG, *extras)
    mlb("index", tmp_path / "log.csv")
    mlb("download")
    clips = mlb.workspace.clips()
    assert clips.labels.map(list).tolist() == [[label] for label in UNSEEN]
    assert clips.start_s.tolist() == pytest.approx(3 * np.arange(7), abs=0.3)
    assert clips.pitch_type.tolist() == [LAMPS[label][1] for label in UNSEEN]
    assert clips.speed_mph.tolist() == pytest.approx([LAMPS[label][2] for label in UNSEEN], abs=3)
    cuts = sorted((tmp_path / "cuts").iterdir())
    assert [decode(cut, 64, 48)[12, 24, 32].argmax() for cut in cuts] == [2, 2, 0, 2, 0, 0, 2]
    overlay = decode(tmp_path / "o.mp4", 64, 48)
    assert len(overlay) == 21 * 12
    assert overlay[12, 0, 0].max() < 60 < 100 < overlay[31, 0, 0].max()
    assert "--force" in lamps("predict", unseen, *LOG, *extras, status=2).err


def test_detection_alone_gives_events_as_a_table_and_as_subtitles(lamps, unseen, tmp_path):
    events = ("predict", unseen, "--run", "frame", "--end", "0:09")
    assert "3 events" in lamps(*events).out
    cues = webvtt.from_string(lamps(*events, "--format", "vtt").out)
    assert [cue.text for cue in cues] == UNSEEN[:3]
    assert [cue.start_time.seconds for cue in cues] == [0, 3, 6]


def test_a_part_of_a_video_invents_no_pitch_and_moves_none(lamps, unseen):
    def clips(start_s, end_s):
        found = lamps("predict", unseen, *LOG, "--start", start_s, "--end", end_s, "--json").json
        return [(round(clip["start_s"]), clip["pitch_type"]) for clip in found[0]["clips"]]

    assert clips(1.9, 3.3) == []
    assert clips(3.9, 6.9) == [(3, "curveball"), (6, "fastball")]


@pytest.mark.parametrize("harm", ["dropout", "zeros", "still"])
def test_a_gap_is_named_and_the_rest_is_answered(lamps, unseen, tmp_path, harm):
    """The gap follows the second pitch's lamp, and ends at the keyframe where the third begins."""
    video = tmp_path / ("v.ts" if harm == "dropout" else "v.mp4")
    pause = ["-vf", "select='not(between(n,57,71))'", "-fps_mode", "passthrough"]
    keyframes = "-force_key_frames", "3,4.5,6", "-sc_threshold", 0, "-bf", 0
    ffmpeg("-t", 8, "-i", unseen, *keyframes, *(pause if harm == "still" else []), video)
    if harm != "still":
        lost = range(57, 71) if harm == "dropout" else range(54, 55)
        video = lose_packets(video, lost, as_zeros=harm == "zeros")
    extras = "--clips", tmp_path / "cuts", "--overlay", tmp_path / "o.mp4", "--workers", 1
    reply = lamps(
        "predict", video, "--run", "frame", *extras, "--json", status=int(harm != "still")
    )
    (gap,) = reply.json[0]["gaps"]
    assert (gap["start_s"], gap["end_s"]) == pytest.approx((4.6, 6), abs=0.16)
    assert gap["damaged"] == (harm != "still")
    assert f"from {gap['start_s']:.2f} to 6.00 s" in reply.err
    assert [event["label"] for event in reply.json[0]["events"]] == UNSEEN[:3]
    assert len(list((tmp_path / "cuts").iterdir())) == 3


def test_a_label_stays_text_in_subtitles():
    reading = Prediction(3600, 3661.5, ["<b>a --> b\n\n&amp;"])
    (cue,) = webvtt.from_string(to_webvtt(Findings(Path("v"), None, (0, 4000), None, [reading])))
    assert (cue.start, cue.end) == ("01:00:00.000", "01:01:01.500")
    assert cue.raw_text == "&lt;b&gt;a --&gt; b &amp;amp;"


@pytest.mark.parametrize("seed", range(20))
def test_windows_are_of_one_length_and_their_used_parts_tile_the_video(seed):
    start_s, duration_s, length_s = np.random.default_rng(seed).uniform(
        [0, 200, 5], [99, 11_000, 120]
    )
    spans, used = np.array(windows((start_s, start_s + duration_s), length_s)).swapaxes(0, 1)
    assert np.diff(spans) == pytest.approx(length_s)
    assert (used[0, 0], used[-1, 1]) == (start_s, start_s + duration_s)
    assert (used[1:, 0] == used[:-1, 1]).all()
    assert (used[1:, 0] - spans[1:, 0]).min() >= length_s / 8 - 1e-6


def test_what_cannot_be_answered_is_refused_with_the_reason(lamps, unseen, tmp_path):
    slow = write_game(tmp_path / "slow.mp4", ["ball"], rate=4)
    (text := tmp_path / "text.mp4").write_text("no video")
    for arguments, reason in (
        ((slow, "--run", "type"), '4 frames a second, and "type" was trained at 6'),
        ((unseen, "--run", "type"), "Add a --run of the detect task"),
        ((unseen, "--run", "type", "--start", 30), "lasts 21.00 s"),
        ((unseen, "--run", "type", "--end", 0), "0 to 0 s"),
        ((text, "--run", "type"), "text.mp4"),
        ((unseen, "--run", "typo"), 'no run "typo"'),
        ((unseen, "--run", "detect", "--overlay", slow), "did not draw it"),
    ):
        assert reason in lamps("predict", *arguments, status=2).err
    good = write_game(tmp_path / "good.mp4", ["ball"])
    odd = shutil.copy(good, tmp_path / os.fsdecode(b"\xff.mp4"))
    assert len(lamps("predict", slow, odd, good, "--run", "type", "--json", status=1).json) == 1


def test_own_weights_are_found_or_asked_for_and_imported_features_are_refused(lamps, tmp_path):
    import timm

    mlb = Mlb(shutil.copytree(lamps.root, tmp_path / "copy", symlinks=True))
    torch.save(timm.create_model("resnet18").state_dict(), own := tmp_path / "own.pt")
    mlb(
        "features",
        "--backbone",
        BACKBONE,
        "--fps",
        FPS,
        "--stream",
        "rgb",
        "--kind",
        "segmented",
        "--weights",
        own,
    )
    plant(mlb, "noise", lambda clip, generator: generator.normal(size=(3, 4)))
    for name, features in (("own", f"{BACKBONE}-rgb-{FPS}"), ("noise", "noise")):
        mlb("train", "--task", "type", "--features", features, "--name", name, "--epochs", 2)
    predict = ("predict", game(mlb), "--start", 27, "--end", 29, "--json", "--run")
    scores = mlb(*predict, "own").json[0]["clips"][0]["scores"]["type"]
    assert list(scores.values()) == pytest.approx(stored(mlb, "own", "p9")[0], abs=0.02)
    moved = own.rename(tmp_path / "moved.pt")
    assert "Give that file with --weights" in mlb(*predict, "own", status=2).err
    mlb(*predict, "own", "--weights", moved)
    assert "imported" in mlb(*predict, "noise", status=2).err


def test_a_run_of_format_1_predicts_with_a_note(lamps, tmp_path):
    card = shutil.copytree(lamps.root / "runs" / "type", tmp_path / "old") / "run.json"
    fields = in_format_2(card) | {"format_version": 1}
    del fields["timing"]
    card.write_text(json.dumps(fields))
    reply = lamps("predict", game(lamps), "--start", 27, "--end", 29, "--run", card.parent)
    assert "curveball" in reply.out.splitlines()[0]
    assert "7 s is taken" in reply.err
    card.write_text(json.dumps(fields | {"format_version": 4}))
    assert "Upgrade mlb" in lamps("predict", game(lamps), "--run", card.parent, status=2).err


def test_videos_whose_long_names_begin_alike_each_get_their_clips(lamps, tmp_path):
    videos = [write_game(tmp_path / f"{'é' * 100}{n}.mp4", ["ball"]) for n in range(3)]
    lamps("predict", *videos, "--run", "type", "--clips", tmp_path / "clips")
    assert len(list((tmp_path / "clips").iterdir())) == 3


def test_a_models_rows_are_never_tested_on_until_they_are_checked(lamps, mlb, unseen, tmp_path):
    lamps("predict", unseen, *LOG, "--output", log := tmp_path / "log.csv")
    rows = pd.read_csv(log).assign(subset=["training"] * 4 + ["testing"] * 3)
    rows.to_csv(log, index=False)
    mlb("index", log)
    plant(mlb, "noise", lambda clip, generator: generator.normal(size=(2, 2)))
    assert "clear their flags" in mlb("train", "--task", "type", status=2).err
    rows.loc[6, "flags"] = ""
    rows.to_csv(log, index=False)
    mlb("index", log)
    mlb("train", "--task", "type", "--epochs", 1)
    (result,) = mlb("eval", "--json").json
    assert result["clips_scored"] == 1
    assert result["clips_dropped"] == {"model-labelled clips outside the training part": 2}
