"""PyTorch's file format from before 1.6, in which the authors published I3D.

The newest PyTorch reads it only with `weights_only=False`, which would run a file's code. The
format is five pickles (three of header, the object, and its storages' keys) and then each storage.
"""

import pickle
import struct
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_DTYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
}


@dataclass(frozen=True)
class _View:
    key: str
    offset: int
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()


def _tensor(storage: _View, offset: int, shape: Any, strides: Any, *_: object) -> _View:
    return _View(storage.key, storage.offset + offset, tuple(shape), tuple(strides))


class _TensorsOnly(pickle.Unpickler):
    """It imports nothing, and gives where each tensor lies in place of the tensor."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.dtypes: dict[str, torch.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *arguments: _tensor(*arguments)
        if module in ("torch", "torch.cuda") and name in _DTYPES:
            return _DTYPES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is not a plain tensor.")

    def persistent_load(self, saved: Any) -> _View:
        _, self.dtypes[saved[2]], key, _device, _length, part = saved
        return _View(key, part[1] if part else 0)


def read_old_format(path: Path) -> dict[str, Tensor]:
    """A tensor that was saved alone has an empty name."""
    with path.open("rb") as file:
        if _TensorsOnly(file).load() != _MAGIC_NUMBER:
            raise pickle.UnpicklingError("This is not a PyTorch file.")
        _version, _system = _TensorsOnly(file).load(), _TensorsOnly(file).load()
        unpickler = _TensorsOnly(file)
        views, dtypes = unpickler.load(), unpickler.dtypes
        keys = _TensorsOnly(file).load()
        content = bytearray(file.read())
    start, storages = 0, {}
    for key in keys:
        (count,) = struct.unpack_from("<q", content, start)
        stop = start + 8 + count * dtypes[key].itemsize
        storages[key] = torch.frombuffer(content[start + 8 : stop], dtype=dtypes[key], count=count)
        start = stop
    return {
        name: storages[view.key].as_strided(view.shape, view.strides, view.offset)
        for name, view in ({"": views} if isinstance(views, _View) else views).items()
    }
