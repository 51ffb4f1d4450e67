"""Which GPUs this PyTorch can run on, and why it cannot run on the others."""

import ctypes
import re
import warnings
from dataclasses import dataclass
from functools import cache

# PyTorch's build for CUDA 12.6 covers these compute capabilities, and runs on drivers from 525.
_CU126_OLDEST, _CU126_NEWEST = (5, 0), (9, 0)
_NO_ROCM = "This PyTorch is built for AMD's ROCm, and mlb's GPU code is for NVIDIA cards only."


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]


@dataclass(frozen=True)
class Survey:
    gpus: tuple[Gpu, ...] = ()
    usable: tuple[int, ...] = ()
    # Why a GPU that the machine has cannot be used, and what to install.
    problem: str | None = None


@cache
def survey() -> Survey:
    try:  # Importing torch takes seconds, and without the driver it cannot see a GPU.
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return Survey(problem=_NO_ROCM if "rocm" in _torch_version() else None)
    import torch

    if torch.version.hip:
        return Survey(problem=_NO_ROCM)
    if not torch.version.cuda:
        problem = "This machine has NVIDIA's driver, and its PyTorch is a build for CPUs."
        return Survey(problem=f"{problem} {_install(None)}")
    # PyTorch gives its reasons only as warnings, which our one message replaces.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if not torch.cuda.is_available():
            return Survey(problem=_driver_problem(caught, torch.version.cuda))
        gpus = tuple(
            Gpu(torch.cuda.get_device_name(index), torch.cuda.get_device_capability(index))
            for index in range(torch.cuda.device_count())
        )
        kernels = torch.cuda.get_arch_list()
    usable = tuple(index for index, gpu in enumerate(gpus) if _has_kernels(gpu, kernels))
    unusable = [gpu for index, gpu in enumerate(gpus) if index not in usable]
    return Survey(gpus, usable, _kernel_problem(unusable[0]) if unusable else None)


def _has_kernels(gpu: Gpu, architectures: list[str]) -> bool:
    """Machine code (sm_86) suits later cards of its major version, and PTX (compute_86) all."""
    for kind, major, minor in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures)):
        is_related = kind == "compute" or int(major) == gpu.capability[0]
        if is_related and (int(major), int(minor)) <= gpu.capability:
            return True
    return False


def _kernel_problem(gpu: Gpu) -> str:
    major, minor = gpu.capability
    problem = f"This PyTorch has no kernels for the {gpu.name} (sm_{major}{minor})."
    if gpu.capability < _CU126_OLDEST:
        return f"{problem} No build that mlb can use supports so old a card."
    return f"{problem} {_install('cu126' if gpu.capability <= _CU126_NEWEST else None)}"


def _driver_problem(caught: list[warnings.WarningMessage], cuda: str) -> str | None:
    """With no warning there is simply no GPU, as on a cluster's login node."""
    reasons = " ".join(str(warning.message) for warning in caught)
    if "too old" in reasons:
        problem = f"The NVIDIA driver is too old for this PyTorch, which is built for CUDA {cuda}."
        remedy = "" if cuda.startswith("12.") else f" Or keep the driver. {_install('cu126')}"
        return f"{problem} Update the driver.{remedy}"
    if reasons:
        return f"PyTorch cannot start CUDA: {reasons.split('. ')[0]}. Check nvidia-smi."
    return None


def _install(build: str | None) -> str:
    """With no build named, PyPI's own."""
    index = f" --index-url https://download.pytorch.org/whl/{build}" if build else ""
    torch = f"torch=={_torch_version().partition('+')[0]}"
    return f"Install another build with `pip install --force-reinstall {torch} torchvision{index}`."


def _torch_version() -> str:
    from importlib.metadata import version

    return version("torch")
