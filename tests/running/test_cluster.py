"""A real scheduler and two worker processes, on loopback."""

import os
import signal
import sys

import pytest
from distributed import Client, LocalCluster

from tests.running.test_interruptions import CLIPS, EXTRACT, FEATURES, data_files, start_until_a_row
from tests.support.cli import Mlb
from tests.support.planted import plant, small_release, telling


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


@pytest.mark.slow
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


@pytest.mark.slow
def test_workers_run_a_video_model_at_the_stride_asked_for(mlb, numbered, dask, tmp_path):
    from tests.support.video_models import save_model

    local, model = Mlb(tmp_path / "local"), save_model("videomae", tmp_path / "model")
    for each, where in ((local, ()), (mlb, ("--cluster", dask.scheduler.address))):
        each.adopt(numbered(), a=(1, 2))
        each("extract", "--size", 32, "--no-flow", "--workers", 1)
        each("features", "--backbone", f"hf/{model}", "--stride", 2, *where)
    assert data_files(mlb) == data_files(local)


def test_a_missing_extra_names_its_install_command(mlb, numbered, monkeypatch):
    monkeypatch.setattr("mlbcli.running.cluster.find_spec", lambda name: None)
    mlb.adopt(numbered(), a=(1, 2))
    assert "pip install '.[cluster]'" in mlb("cut", "--cluster", "tcp://127.0.0.1:0", status=2).err


@pytest.mark.slow
def test_a_sweeps_folds_train_on_the_cluster_as_they_do_here(mlb, dask, tmp_path):
    mlb("index", small_release(tmp_path / "release", games=3) / "segmented.json")
    plant(mlb, "planted", telling(mlb))
    train = "train", "--head", "mean", "--epochs", 2, "--seed", "0,1", "--folds", 2
    assert (
        f"on {dask.scheduler.address}"
        in mlb(*train, "--name", "a", "--cluster", dask.scheduler.address).err
    )
    assert any(dask.run(lambda: "mlbcli.stages.train.fit" in sys.modules).values())
    mlb(*train, "--name", "b")
    for seed in (0, 1):
        there, here = (
            mlb.root / "runs" / f"{name}-seed{seed}" / "predictions.parquet" for name in "ab"
        )
        assert there.read_bytes() == here.read_bytes()
