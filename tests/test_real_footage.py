"""Real clips, joined into broadcasts and served on loopback, through the installed command."""

import json
import re

import numpy as np
import pytest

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

    assert set(mlb.manifest("cuts").method) == {"copy"}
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
