"""Each stage, killed at seeded random moments."""

import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import numpy as np
import pytest

from mlbcli.core.pinned import user_cache
from mlbcli.stages.cut.outputs import Cuts
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot
from tests.running.test_interruptions import EXTRACT, FEATURES, data_files, stop
from tests.running.test_interruptions import pytestmark as needs_proc
from tests.support.cli import Mlb
from tests.support.lamps import write_game
from tests.support.people import BATTER, pitcher, scene

KILLS = 20
NEEDS = {
    "index": [],
    "download": ["index"],
    "download-parts": ["index"],
    "download-rest": ["index", "download-parts"],
    "run": ["index"],
    "cut": ["index", "download"],
    "extract": ["index", "download"],
    "features": ["index", "download", "extract"],
    "pose": ["index", "download"],
    "pose-import": ["index"],
    "train": ["index", "pose-import"],
}

pytestmark = [pytest.mark.slow, needs_proc]


def results(mlb):
    runs = [
        file
        for name in ("weights.*", "predictions.*")
        for file in sorted(mlb.root.glob(f"runs/**/{name}"))
    ]
    return data_files(mlb), [file.read_bytes() for file in runs], Store(mlb.root).clips.read()


def recorded(mlb):
    """When each fragment, and each file that a manifest vouches for, was written."""
    store = Store(mlb.root)
    cuts = Cuts(Snapshot(store)).manifests
    manifests = store.videos, *cuts, store.chunks, store.features, store.poses
    rows = [
        row for manifest in manifests for row in manifest.read().values() if row.status == "done"
    ]
    files = [*(mlb.root / row.path for row in rows), *mlb.root.rglob("*.m4s")]
    return {file: file.stat().st_mtime_ns for file in files if file.is_file()}


def killed(mlb, command, after_s, turn):
    process = mlb.start(*command)
    with suppress(subprocess.TimeoutExpired):
        process.wait(after_s)
    stop(process, (signal.SIGKILL, signal.SIGINT)[turn % 2])
    return process


@pytest.mark.parametrize("stage", NEEDS)
def test_kills_change_no_result_and_undo_no_finished_work(
    mlb, numbered, indexed, server, tmp_path, stage, request
):
    video = numbered()
    if stage == "pose":
        video = request.getfixturevalue("real_data") / "footage" / "strike1.mp4"
    server.files = {f"v{n}.mp4": video.read_bytes() for n in range(3)}
    if stage in ("download-parts", "download-rest", "run"):
        server.files = dict(
            zip(
                server.files,
                map(indexed, ("even", "open groups", "uneven in one place")),
                strict=True,
            )
        )
        # Slow replies, so that most kills fall among the fragments and not in Python's start.
        server.misbehave = lambda *_: time.sleep(0.15)
    spacing_s = 2 if stage in ("download-parts", "download-rest") else 0.5
    first_s, length_s = 0, 0.4
    if stage == "pose":  # Each clip must hold the release, at 3 s.
        spacing_s, first_s, length_s = 0.1, 1.8, 1.8
    count = {"index": 8000, "pose": 4}.get(stage, 18)
    rows = (
        f"c{n},{server.url}/v{n % 3}.mp4,{start},{start + length_s},{'ab'[n % 2]}\n"
        for n, start in enumerate(first_s + n * spacing_s for n in range(count))
    )
    (tmp_path / "clips.csv").write_text("clip_id,video,start,end,labels\n" + "".join(rows))
    np.savez(
        tmp_path / "poses.npz", **{f"c{n}": scene(200, pitcher(n % 2), BATTER) for n in range(18)}
    )
    commands = {
        "index": ("index", tmp_path / "clips.csv"),
        "download": ("download",),
        "download-parts": ("download", "--task", "activity"),
        "download-rest": ("download",),
        "run": ("run", *FEATURES[1:3], "--size", 32, "--stream", "flow", "--workers", 1),
        "cut": ("cut", "--reencode"),
        "extract": EXTRACT,
        "features": (*FEATURES, "--stream", "flow"),
        "pose": ("pose", "--fps", 10),
        "pose-import": ("pose", "--import", tmp_path / "poses.npz"),
        "train": ("train", "--head", "max", "--epochs", 25, "--seed", "0,1", "--folds", 2),
    }
    mlb.root.mkdir()
    for earlier in NEEDS[stage]:
        mlb(*commands[earlier])
    before = shutil.copytree(mlb.root, tmp_path / "before")
    reference, started = Mlb(shutil.copytree(before, tmp_path / "reference")), time.monotonic()
    reference.installed(*commands[stage])
    duration_s, chance, kills = time.monotonic() - started, random.Random(stage), 0

    def assert_finished():
        assert results(mlb) == results(reference)
        assert not [
            *mlb.root.rglob(".scratch*"),
            *mlb.root.rglob("*.draft"),
            *mlb.root.rglob("*.journal"),
        ]

    while kills < KILLS:
        kept = recorded(mlb)
        process = killed(mlb, commands[stage], chance.uniform(0.05, 0.95) * duration_s, kills)
        if stage != "download-rest":  # There, whole files take the place of the parts.
            assert kept.items() <= recorded(mlb).items()
        kills += process.returncode != 0
        if process.returncode == 0:  # The kills that are left need work to interrupt.
            assert_finished()
            shutil.rmtree(mlb.root)
            shutil.copytree(before, mlb.root)
    mlb(*commands[stage])
    assert_finished()


def test_kills_change_no_prediction(lamps, tmp_path):
    video = write_game(tmp_path / "new.mp4", ["strike", "ball", "ball"] * 2)
    (output := tmp_path / "output").mkdir()
    command = ("predict", video, "--run", "frame", "--run", "type", "--run", "activity-flow")
    command += ("--output", output / "log.json", "--force")
    started = time.monotonic()
    lamps.installed(*command)
    duration_s, chance = time.monotonic() - started, random.Random("predict")
    wanted = (output / "log.json").read_bytes()
    for turn in range(KILLS):
        process = killed(lamps, command, chance.uniform(0.3, 0.95) * duration_s, turn)
        assert process.returncode in (0, 130, -signal.SIGKILL, -signal.SIGINT)
        assert (output / "log.json").read_bytes() == wanted
    (output / "log.json").unlink()
    lamps(*command)
    assert {file.name: file.read_bytes() for file in output.iterdir()} == {"log.json": wanted}
    assert not [path for path in (user_cache() / "predict").iterdir() if path.is_dir()]
