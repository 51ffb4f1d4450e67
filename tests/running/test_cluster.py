"""A real scheduler and two worker processes, on loopback."""

import os
import signal

import pytest
from distributed import Client, LocalCluster

from tests.running.test_interruptions import CLIPS, EXTRACT, FEATURES, data_files, start_until_a_row
from tests.support.cli import Mlb


@pytest.fixture
def dask(tmp_path):
    options = {
        "dashboard_address": None,
        "worker_dashboard_address": None,
        "local_directory": str(tmp_path / "dask"),
    }
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_kwargs=scheduler,
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_results_equal_a_local_runs_even_when_a_worker_is_killed(mlb, numbered, dask, tmp_path):
    local, on_cluster = Mlb(tmp_path / "local"), ("--cluster", dask.scheduler.address)
    for each in (mlb, local):
        each.adopt(numbered(), **CLIPS, late=(20, 21))
    victim = min(dask.run(os.getpid).values())
    process = start_until_a_row(mlb, EXTRACT + on_cluster, "chunks")
    assert process.poll() is None
    os.kill(victim, signal.SIGKILL)
    assert f"{len(CLIPS)} clips done, 1 failed" in process.communicate()[1]
    assert victim not in dask.run(os.getpid).values()
    for command in (("cut",), FEATURES):
        mlb(*command, *on_cluster, status=1)
    for command in (EXTRACT, ("cut",), FEATURES):
        local(*command, status=1)
    assert data_files(mlb) == data_files(local)


def test_a_missing_extra_names_its_install_command(mlb, numbered, monkeypatch):
    monkeypatch.setattr("mlbcli.running.cluster.find_spec", lambda name: None)
    mlb.adopt(numbered(), a=(1, 2))
    assert "pip install '.[cluster]'" in mlb("cut", "--cluster", "tcp://127.0.0.1:0", status=2).err
