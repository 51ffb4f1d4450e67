"""Real clips, joined into broadcasts and served on loopback, through the installed command."""

import hashlib
import json
import re

import numpy as np
import pytest

from mlbcli.store.costs import VIDEO_BYTES_PER_S
from tests.support.cli import Mlb
from tests.support.tube import CHUNK_BYTES, FRAGMENT_S, release_with_one_game, repeated
from tests.support.videos import decode, ffmpeg

LABELS = {"hbp": "hit by pitch"}
CLIP_S = 1.2


def join(clips, target, *options):
    """Gives where each clip begins."""
    inputs = [argument for clip in clips for argument in ("-t", 2, "-i", clip)]
    chain = "".join(f"[{n}:v]setsar=1[v{n}];" for n in range(len(clips)))
    chain += "".join(f"[v{n}]" for n in range(len(clips))) + f"concat=n={len(clips)}"
    ffmpeg(*inputs, "-filter_complex", chain, "-preset", "veryfast", "-crf", 18, *options, target)
    return [2 * n for n in range(len(clips))]


@pytest.mark.slow
def test_the_whole_job(mlb, server, real_data, tmp_path):
    footage = sorted((real_data / "footage").glob("*.mp4"))
    small = [clip for clip in footage if not clip.name.startswith("hd")]
    broadcasts = {
        "first.mp4": (small[::2], "training", ()),
        "second.mkv": (small[1::2], "testing", ()),
        "sharp.mp4": (
            [c for c in footage if c.name.startswith("hd60")],
            "training",
            ("-fps_mode", "passthrough"),
        ),
    }
    entries = {}
    for name, (clips, subset, options) in broadcasts.items():
        for clip, start in zip(clips, join(clips, tmp_path / name, *options), strict=True):
            label = re.sub(r"\d", "", clip.stem)
            entries[clip.stem] = {
                "url": f"{server.url}/{name}",
                "start": start + 0.4,
                "end": start + 0.4 + CLIP_S,
                "subset": subset,
                "labels": [] if label.startswith(("neg", "hd")) else [LABELS.get(label, label)],
            }
        server.files[name] = (tmp_path / name).read_bytes()
    (tmp_path / "segmented.json").write_text(json.dumps(entries))

    mlb.installed("index", tmp_path / "segmented.json")
    for command in ("download", "cut", "extract", "features", "train"):
        mlb.installed(command)
    mlb.installed("extract", "--fps", 60, "--games", "sharp", "--limit", 1)

    assert set(mlb.manifest("cuts").method) == {"re-encode"}
    original = decode(real_data / "footage" / "swing1.mp4", 454, 256)[:50].astype(np.int16)
    frames = mlb.workspace.frames("swing1")
    assert frames.shape == (30, 256, 454, 3)
    assert [
        np.abs(original - frame).mean(axis=(1, 2, 3)).argmin() for frame in frames[::7]
    ] == list(range(10, 40, 7))
    assert mlb.workspace.flow("hd60_curveball_77.4mph", fps=60).shape == pytest.approx(
        (71, 256, 454, 2), abs=1
    )
    assert mlb.workspace.features("swing1", "inception-v3-flow-25").shape == (10, 2048)

    results = mlb.installed("eval", "--json").json
    assert [result["features"] for result in results] == [
        "inception-v3-rgb-25",
        "inception-v3-flow-25",
    ]
    assert all(
        result["clips_scored"] == 5 and 0 < result["metrics"]["map"] <= 1 for result in results
    )


@pytest.mark.slow
def test_one_games_real_clip_times_from_an_empty_workspace_to_a_table(
    mlb, tube, server, real_data, tmp_path, monkeypatch
):
    """The broadcast has the game's whole length. Its pictures, and so its requests, are small."""
    game, release = "RHlEdXq2DuI", tmp_path / "release"
    length_s = release_with_one_game(real_data / "annotations", game, tube.link(game), release)
    clips = [clip for clip in (real_data / "footage").glob("*.mp4") if clip.name[:2] != "hd"]
    join(sorted(clips), tmp_path / "joined.mp4")
    keyframes = (
        "-g",
        round(25 * FRAGMENT_S),
        "-sc_threshold",
        0,
        "-frames:v",
        3 * round(25 * FRAGMENT_S),
    )
    ffmpeg("-i", tmp_path / "joined.mp4", "-s", "114x64", *keyframes, tmp_path / "once.mp4")
    content = repeated(tmp_path / "once.mp4", length_s + 10, tmp_path / "game.mp4").read_bytes()
    tube.offer(game, content)
    tube.chunk_bytes = round(CHUNK_BYTES * len(content) / (length_s * VIDEO_BYTES_PER_S))

    files = {file.name: file.read_bytes() for file in release.iterdir()}
    server.files |= files
    monkeypatch.setattr("mlbcli.annotations.mlb_youtube.RELEASE_URL", f"{server.url}/")
    pins = {name[12:-5]: hashlib.sha256(file).hexdigest() for name, file in files.items()}
    monkeypatch.setattr("mlbcli.annotations.mlb_youtube.SHA256", pins)
    sampling = ("--size", 32, "--fps", 2)
    table = mlb("run", *sampling, "--backbone", "timm/resnet18.a1_in1k", "--epochs", 2).out
    assert re.search(r"\nTwo-stream +\d+\.\d", table)
    assert re.search(r"\nAP +mAP +ball +strike", table)
    in_parts = server.sent[len(files) :]

    server.sent.clear()
    whole = Mlb(tmp_path / "whole")
    whole("download")
    whole("extract", *sampling, "--kind", "segmented")
    assert sum(server.sent[len(files) :]) >= len(content)
    assert sum(in_parts) <= 0.30 * len(content)
    assert len(in_parts) <= len(server.sent) - len(files)
    pitches = whole.manifest("frames").clip_id
    assert sorted(mlb.manifest("frames").clip_id) == sorted(pitches)
    assert len(pitches) > 250
    for clip in pitches:
        for read in ("frames", "flow", "frame_times"):
            ours, theirs = (getattr(each.workspace, read)(clip, 2) for each in (mlb, whole))
            assert np.array_equal(ours, theirs), (clip, read)
