"""The executor for several GPUs. It needs none: each process only has to be given its own."""

import os
import signal
import time
from concurrent.futures import BrokenExecutor

import pytest

from mlbcli.core.errors import MlbError
from mlbcli.running.workers import gpu_processes
from tests.running.test_interruptions import FEATURES, data_files
from tests.support.cli import Mlb


def meet(folder, count):
    """Returns only when `count` units of work run at once."""
    (folder / str(time.monotonic_ns())).touch()
    while len(list(folder.iterdir())) < count:
        time.sleep(0.01)
    return os.environ["CUDA_VISIBLE_DEVICES"], os.getpid()


def refuse():
    raise MlbError("this clip")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def test_each_gpu_has_one_process_with_its_own_threads(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, 3")
    with gpu_processes([2, 1], 1) as pool:
        futures = [pool.executor.submit(meet, tmp_path, pool.size) for _ in range(3)]
        places = [future.result(timeout=120) for future in futures]
        with pytest.raises(MlbError, match="this clip"):
            pool.executor.submit(refuse).result()
        with pytest.raises(BrokenExecutor):
            pool.executor.submit(die).result()
    assert sorted(gpu for gpu, _ in places) == ["3", "5", "5"]
    assert len({pid for _, pid in places} - {os.getpid()}) == 2


def test_features_from_two_such_processes_equal_a_plain_runs(mlb, numbered, tmp_path, monkeypatch):
    plain = Mlb(tmp_path / "plain")
    for each in (mlb, plain):
        each.adopt(numbered(), a=(1, 1.3), b=(3, 3.3), c=(5, 5.3))
        each("extract", "--size", 32, "--no-flow")
    plain(*FEATURES, "--device", "cpu")
    # The processes are shown GPUs that do not exist, so each chooses the CPU.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "98,99")
    monkeypatch.setattr(
        "mlbcli.stages.features.stage.job_devices", lambda job: ["cuda:0", "cuda:1"]
    )
    monkeypatch.setattr("mlbcli.running.workers.gpu_memory", lambda device: 10**10)
    assert "on cuda:0, cuda:1" in mlb(*FEATURES).err
    assert data_files(mlb) == data_files(plain)
