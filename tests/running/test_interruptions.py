"""The installed command, killed in mid-run."""

import os
import signal
import time
from pathlib import Path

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
    said = mlb.installed(*command, status=1, largest_file=8000).err
    assert "Free some space" in said
    assert "Traceback" not in said
    mlb(*command)
    assert mlb.stage(command[0]) == (len(CLIPS), 0, 0, 0)


def test_a_second_writer_is_refused_and_no_row_is_lost(mlb, numbered, unbroken):
    mlb.adopt(numbered(), **CLIPS)
    process = start_until_a_row(mlb, EXTRACT, "frames")
    os.kill(process.pid, signal.SIGSTOP)
    try:
        assert "Another mlb command is writing" in mlb(*EXTRACT, status=2).err
        mlb("cut")
    finally:
        os.kill(process.pid, signal.SIGCONT)
    process.communicate()
    assert mlb.stage("extract") == mlb.stage("cut") == (len(CLIPS), 0, 0, 0)


@pytest.mark.parametrize("folder", ["manifests", "data", "data/frames"])
def test_a_read_only_folder_is_explained_and_repaired(mlb, numbered, unbroken, folder):
    mlb.adopt(numbered(), **CLIPS)
    (locked := mlb.root / folder).mkdir(exist_ok=True)
    locked.chmod(0o555)
    process = mlb.start(*EXTRACT, obey_permissions=True)
    said = process.communicate()[1]
    assert process.returncode in (1, 2)
    assert "Permission denied" in said
    assert "run the command again" in said
    assert "Traceback" not in said
    locked.chmod(0o755)
    mlb(*EXTRACT)
    assert data_files(mlb) == data_files(unbroken)
