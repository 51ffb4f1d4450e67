"""Turning `--device` into the name of a device that is known to work."""

import ctypes
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from mlbcli.errors import MlbError, StopStage
from mlbcli.settings import Job

if TYPE_CHECKING:
    import torch


def _check_name(requested: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(requested)):
        raise MlbError(f'Unknown device "{requested}". Use auto, cpu, cuda or cuda:N.')


def resolve_device(requested: str) -> str:
    """Give "cpu" or "cuda:N". "auto" takes a GPU if there is one; nothing else falls back."""
    _check_name(requested)
    if requested == "cpu":
        return "cpu"
    count = gpu_count()
    if requested == "auto":
        return "cuda:0" if count else "cpu"
    index = int(requested.partition(":")[2] or 0)
    if index >= count:
        raise MlbError(
            f'Device "{requested}" is not usable: PyTorch sees {count} CUDA GPUs. '
            "Check the driver with nvidia-smi, or use --device cpu."
        )
    return f"cuda:{index}"


def check_flow_device(device: str) -> None:
    if device != "cpu" and not find_spec("triton"):
        raise MlbError(
            "Flow on a GPU needs Triton, which PyTorch ships on Linux. Use --device cpu."
        )


def gpu_count() -> int:
    try:  # Importing torch takes seconds, and without the driver it cannot see a GPU.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def job_devices(job: Job) -> list[str]:
    """Here "auto" and "cuda" give every visible GPU. A cluster's workers choose for themselves."""
    if job.cluster:
        _check_name(job.device)
        return [job.device]
    device = resolve_device(job.device)
    if device == "cpu" or ":" in job.device:
        return [device]
    return [f"cuda:{index}" for index in range(gpu_count())]


def fastest_dtype(device: "torch.device") -> "torch.dtype":
    """Half precision where the hardware has it; elsewhere it would be slower."""
    import torch

    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def fast_autocast(device: "torch.device") -> "torch.autocast":
    import torch

    dtype = fastest_dtype(device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def training_autocast(device: "torch.device", is_training: bool) -> "torch.autocast":
    """bfloat16 or nothing, as gradients would vanish in float16. Predictions keep float32."""
    import torch

    if device.type == "cuda":
        is_fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_fast = fastest_dtype(device) == torch.bfloat16
    dtype = torch.bfloat16 if is_fast else None
    return torch.autocast(device.type, dtype, enabled=is_training and is_fast)


def gpu_memory(device: str) -> int:
    import torch

    return int(torch.cuda.get_device_properties(device).total_memory)


@contextmanager
def explaining_gpu_memory() -> Iterator[None]:
    import torch

    try:
        yield
    except torch.OutOfMemoryError as error:
        raise StopStage(
            "The GPU ran out of memory. Close other programs on it, or use fewer --workers or "
            "--device cpu. Finished work is kept."
        ) from error
