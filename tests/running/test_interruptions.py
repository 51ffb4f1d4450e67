"""The installed command, killed in mid-run."""

import os
import random
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from tests.support.cli import Mlb

CLIPS = {f"c{n}": (n, n + 0.6) for n in range(11)}
EXTRACT = ("extract", "--size", 96, "--workers", 2)
FEATURES = ("features", "--backbone", "timm/resnet18.a1_in1k", "--workers", 2)

pytestmark = pytest.mark.skipif(not Path("/proc").exists(), reason="finds processes through /proc")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def members(process):
    """The command lines of the living processes in its group, by id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, _, group = (folder / "stat").read_text().rpartition(")")[2].split()[:3]
            if int(group) == process.pid and state != "Z":
                found[int(folder.name)] = (folder / "cmdline").read_bytes()
        except (FileNotFoundError, ProcessLookupError):
            continue
    return found


def start_until_a_row(mlb, command, manifest):
    process = mlb.start(*command)
    journal = mlb.root / "manifests" / f"{manifest}.journal"
    wait_until(lambda: journal.exists() or process.poll() is not None)
    return process


def stop(process, how):
    """A terminal sends Ctrl-C to the whole group; a kill reaches the parent alone."""
    if process.poll() is None:
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
    _, said = process.communicate()
    wait_until(lambda: not members(process))
    return said


def data_files(mlb):
    files = (path for path in (mlb.root / "data").rglob("*") if path.is_file())
    return {
        path.relative_to(mlb.root): path.read_bytes()
        for path in files
        if "frame-index" not in str(path)
    }


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, numbered):
    mlb = Mlb(tmp_path_factory.mktemp("unbroken") / "workspace")
    mlb.adopt(numbered(), **CLIPS)
    mlb(*EXTRACT)
    return mlb


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_stage_keeps_its_work_and_leaves_nothing_behind(mlb, numbered, unbroken, how):
    mlb.adopt(numbered(), **CLIPS)
    process = start_until_a_row(mlb, EXTRACT, "frames")
    assert "Traceback" not in stop(process, how)
    assert process.returncode == (130 if how == signal.SIGINT else -how)
    done = mlb.stage("extract")[0]
    assert 0 < done < len(CLIPS)
    assert f"{done} already done" in mlb(*EXTRACT).err
    assert data_files(mlb) == data_files(unbroken)


def test_a_dead_worker_is_explained_and_repaired(mlb, numbered, unbroken):
    mlb.adopt(numbered(), **CLIPS)
    process = start_until_a_row(mlb, EXTRACT, "frames")
    os.kill(
        next(pid for pid, line in members(process).items() if b"spawn_main" in line), signal.SIGKILL
    )
    assert "A worker died" in process.communicate()[1]
    assert process.returncode == 1
    mlb(*EXTRACT)
    assert data_files(mlb) == data_files(unbroken)


@pytest.mark.parametrize("command", [EXTRACT, ("cut",)])
def test_a_disk_that_takes_no_more_is_explained_and_repaired(mlb, numbered, unbroken, command):
    mlb.adopt(numbered(), **CLIPS)
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))}
    said = mlb.installed(*command, status=1, **limit).err
    assert "Free some space" in said
    assert "Traceback" not in said
    mlb(*command)
    assert mlb.stage(command[0]) == (len(CLIPS), 0, 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "manifest"),
    [(("cut", "--reencode"), "cuts"), (EXTRACT, "chunks"), (FEATURES, "features")],
)
@pytest.mark.parametrize("seed", range(6))
def test_kills_at_random_moments(mlb, numbered, unbroken, command, manifest, seed):
    chance = random.Random(seed)
    mlb.adopt(numbered(), **CLIPS)
    if command == FEATURES:
        mlb(*EXTRACT)
    process = start_until_a_row(mlb, command, manifest) if seed % 3 else mlb.start(*command)
    time.sleep(chance.uniform(0, 1))
    stop(process, (signal.SIGKILL, signal.SIGINT)[seed % 2])
    for each in (mlb, unbroken):
        each(*command)
    ours, theirs = (each.manifest(manifest).sort_values("path") for each in (mlb, unbroken))
    assert np.array_equal(ours[["path", "crc32"]], theirs[["path", "crc32"]])
    assert not list(mlb.root.rglob(".scratch*")) + list(mlb.root.rglob("*.draft"))
