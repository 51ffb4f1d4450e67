"""Arrays in other people's files: NumPy's, PyTorch's and safetensors. No file's code is run."""

import pickle
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_FEATURE_VALUES

if TYPE_CHECKING:
    from torch import Tensor

# What reads each array of a file, by its key.
Loaders = dict[str, Callable[[], NDArray[Any]]]
# The key of an array that is alone in its file, and has no name there.
UNNAMED = ""

_ZIP_START = b"PK"
# The most values of a clip, as float64. An .npz member is unpacked whole, so this comes first.
_MAX_MEMBER_BYTES = 8 * MAX_FEATURE_VALUES
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, RuntimeError, AssertionError),
    *(OSError, EOFError, MemoryError, struct.error, zlib.error, zipfile.BadZipFile),
    SafetensorError,
)


def open_arrays(path: Path) -> Loaders:
    """The file stays open while its loaders are held, so an archive is listed only once."""

    def explained(load: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        with _explaining(path):
            return load()

    with _explaining(path):
        loaders = FORMATS[path.suffix.lower()](path)
    return {key: partial(explained, load) for key, load in loaders.items()}


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except pickle.UnpicklingError as error:
        # PyTorch's own message advises loading the file unsafely.
        raise MlbError(
            f"{path.name} is damaged, or holds objects other than tensors, which are not safe to "
            "load. Save a plain tensor."
        ) from error
    except _DAMAGE as error:
        problem = f"{path.name} is not a whole {path.suffix.lower()} file of numbers"
        raise MlbError(f"{problem} ({str(error) or type(error).__name__}).") from error


def _npy(path: Path) -> Loaders:
    def load() -> NDArray[Any]:
        array: NDArray[Any] = np.lib.format.open_memmap(path, "r")
        return array

    return {UNNAMED: load}


def _npz(path: Path) -> Loaders:
    archive = zipfile.ZipFile(path)

    def load(member: str) -> NDArray[Any]:
        if archive.getinfo(member).file_size > _MAX_MEMBER_BYTES:
            raise MlbError(f"{path.name} is over the limit of {_MAX_MEMBER_BYTES:,} bytes a clip.")
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    return {member.removesuffix(".npy"): partial(load, member) for member in archive.namelist()}


def _safetensors(path: Path) -> Loaders:
    file: Any = safe_open(path, "np")
    keys = file.keys()
    # NumPy has no type for bfloat16 or for floats of 8 bits.
    if any(file.get_slice(key).get_dtype().startswith(("BF", "F8")) for key in keys):
        tensors: Any = safe_open(path, "pt")
        return {
            key: partial(lambda key: _from_tensor(tensors.get_tensor(key)), key) for key in keys
        }
    return {key: partial(file.get_tensor, key) for key in keys}


def _torch(path: Path) -> Loaders:
    import torch

    from mlbcli.models.backbones.old_format import read_old_format

    # The start tells the format even of a file that was cut short.
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP_START)) == _ZIP_START
    if is_zip:
        saved = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    else:
        saved = read_old_format(path)
    named = saved if isinstance(saved, dict) else {UNNAMED: saved}
    tensors = {str(key): each for key, each in named.items() if isinstance(each, torch.Tensor)}
    if not tensors:
        raise MlbError(
            f"{path.name} holds a {type(saved).__name__}; expected a tensor, or a dict of tensors."
        )
    return {key: partial(_from_tensor, tensor) for key, tensor in tensors.items()}


def _from_tensor(tensor: "Tensor") -> NDArray[Any]:
    import torch

    # Float32 holds every value of the short floats that NumPy lacks.
    if tensor.is_floating_point() and tensor.dtype != torch.float16:
        tensor = tensor.float()
    return tensor.numpy(force=True)


FORMATS: dict[str, Callable[[Path], Loaders]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".pt": _torch,
    ".pth": _torch,
    ".safetensors": _safetensors,
}
