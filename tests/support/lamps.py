"""A tiny trained workspace whose videos show a red or a blue lamp for each pitch."""

import json

import numpy as np

from tests.support.videos import write_video

BACKBONE = "timm/resnet18.a1_in1k"
FPS, PITCH_S, EVERY_S = 6, 2, 3
LAMPS = {"ball": ((255, 30, 30), "fastball", 95), "strike": ((30, 30, 255), "curveball", 78)}


def write_game(path, labels, rate=12):
    """Pitch n starts at 3n s, and its lamp is lit from 0.5 to 1.5 s into it."""
    frames = np.full((len(labels) * EVERY_S * rate, 48, 64, 3), 110, np.uint8)
    for number, label in enumerate(labels):
        first = round((number * EVERY_S + 0.5) * rate)
        frames[first : first + rate, 8:40, 16:48] = LAMPS[label][0]
    return write_video(path, frames, rate, "-crf", "12")


def train_on_lamps(mlb):
    folder = mlb.root.parent / "lamps"
    folder.mkdir()
    labels = ["ball", "strike", "strike", "ball"] * 3
    url = str(write_game(folder / "game.mp4", labels))
    segmented, continuous = {}, {}
    for number, label in enumerate(labels):
        start = number * EVERY_S
        shared = {"url": url, "start": start, "subset": "testing" if number >= 8 else "training"}
        facts = dict(zip(("type", "speed"), LAMPS[label][1:], strict=True))
        segmented[f"p{number}"] = shared | facts | {"end": start + PITCH_S, "labels": [label]}
        stretch = shared | {"end": start + 2 * EVERY_S, "annotations": []}
        at = number % 2 * EVERY_S + 0.5
        events = continuous.setdefault(f"s{number // 2}", stretch)["annotations"]
        events.append({"label": label, "segment": [at, at + 1]})
    for name, entries in (("segmented", segmented), ("continuous", continuous)):
        (folder / f"{name}.json").write_text(json.dumps(entries))
    mlb("index", folder)
    mlb("download")
    mlb("extract", "--fps", FPS, "--size", 48)
    mlb("features", "--backbone", BACKBONE, "--fps", FPS)
    for task, head in (
        ("activity", "sub-events"),
        ("type", "max"),
        ("speed", "mean"),
        ("detect", "sub-super"),
    ):
        mlb(
            "train",
            "--task",
            task,
            "--head",
            head,
            "--name",
            task,
            "--features",
            f"{BACKBONE}-rgb-{FPS}",
        )
    mlb(
        "train",
        "--task",
        "detect",
        "--head",
        "frame",
        "--name",
        "frame",
        "--features",
        f"{BACKBONE}-rgb-{FPS}",
    )
    mlb("train", "--name", "activity-flow", "--features", f"{BACKBONE}-flow-{FPS}")
    return mlb
