"""Machines that we do not have, as PyTorch describes them."""

import ctypes
import shutil
import sysconfig
import warnings

import pytest
import torch

from mlbcli import MlbError
from mlbcli.core import devices, gpu_survey, systems
from mlbcli.core.options import Job

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
CUDA_12 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]
CAPABILITIES = {
    "GTX 1080": (6, 1),
    "V100": (7, 0),
    "RTX 4090": (8, 9),
    "RTX 5090": (12, 0),
    "Future": (13, 0),
}
OLD_DRIVER = "CUDA initialization: The NVIDIA driver on your system is too old (found 12020). See"


def forget():
    for cached in (gpu_survey.survey, devices._explain_once, devices._unmet_need_of_triton):
        cached.cache_clear()


@pytest.fixture
def machine(monkeypatch):
    def describe(*cards, kernels=CUDA_13, cuda="13.0", hip=None, warning=None):
        def is_available():
            if warning:
                warnings.warn(warning, stacklevel=1)
            return bool(cards)

        monkeypatch.setattr(ctypes, "CDLL", lambda name: None)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.version, "hip", hip)
        monkeypatch.setattr(torch.cuda, "is_available", is_available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_name", cards.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda n: CAPABILITIES[cards[n]])
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: kernels)
        forget()

    yield describe
    forget()


@pytest.mark.parametrize(
    ("cards", "build", "cause", "remedy"),
    [
        (["V100"], {}, "no kernels for the V100 (sm_70)", "whl/cu126"),
        (["GTX 1080"], {}, "no kernels for the GTX 1080", "whl/cu126"),
        (["RTX 5090"], {"kernels": CUDA_12}, "no kernels for the RTX 5090", "torchvision`"),
        ([], {"warning": OLD_DRIVER}, "driver is too old", "whl/cu126"),
        ([], {"cuda": None}, "a build for CPUs", "torchvision`"),
        ([], {"cuda": None, "hip": "7.0"}, "ROCm", "NVIDIA cards only"),
    ],
)
def test_an_unusable_gpu_gets_one_message(machine, caplog, cards, build, cause, remedy):
    machine(*cards, **build)
    assert [devices.resolve_device("auto") for _ in range(2)] == ["cpu", "cpu"]
    with pytest.raises(MlbError) as refusal:
        devices.resolve_device("cuda")
    (note,) = caplog.messages
    for message in (note, str(refusal.value)):
        assert cause in message
        assert remedy in message


def test_usable_gpus_and_a_machine_with_only_the_driver_get_none(machine, caplog):
    machine("RTX 4090", "Future")
    assert devices.job_devices(Job()) == ["cuda:0", "cuda:1"]
    machine("GTX 1080", "V100", kernels=CUDA_12)
    assert devices.job_devices(Job()) == ["cuda:0", "cuda:1"]
    machine()
    assert devices.job_devices(Job()) == ["cpu"]
    assert not caplog.messages


def test_an_unusable_gpu_among_others_is_named(machine):
    machine("V100", "RTX 4090")
    assert devices.job_devices(Job(device="cuda:1")) == ["cuda:1"]
    with pytest.raises(MlbError, match=r"V100.*--device cuda:1"):
        devices.job_devices(Job())


def test_what_triton_lacks_is_named_before_any_work(machine, monkeypatch, tmp_path, mlb):
    pytest.importorskip("triton")
    machine("GTX 1080", kernels=CUDA_12)
    assert "this is a GTX 1080" in mlb("extract", status=2).err
    machine("RTX 4090")
    monkeypatch.setenv("CC", "cc")
    monkeypatch.setattr(sysconfig, "get_path", lambda *_: tmp_path)
    assert "-dev" in mlb("extract", status=2).err
    machine("RTX 4090")
    monkeypatch.delenv("CC")
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert "Install gcc" in mlb("extract", status=2).err


@pytest.mark.parametrize(
    ("system", "processor", "release", "said"),
    [
        ("Windows", "AMD64", "", "WSL 2"),
        ("Darwin", "x86_64", "15.1", "Apple silicon"),
        ("Darwin", "arm64", "13.6", "macOS 14"),
        ("Darwin", "arm64", "26.0", "Run: mlb index"),
    ],
)
def test_unsupported_systems_are_refused(mlb, monkeypatch, system, processor, release, said):
    mlb("status")  # Libraries ask about the system while they are imported.
    monkeypatch.setattr(systems.platform, "system", lambda: system)
    monkeypatch.setattr(systems.platform, "machine", lambda: processor)
    monkeypatch.setattr(systems.platform, "mac_ver", lambda: (release, ("", "", ""), processor))
    assert said in mlb("audit", status=2).err
