"""Reading weights. No path leads to random weights, and nothing runs a file's code."""

import pickle
import struct
import zipfile
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from mlbcli.core.errors import MlbError
from mlbcli.models.backbones.old_format import read_old_format

State = dict[str, Tensor]


def read_state(path: Path) -> State:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        if not zipfile.is_zipfile(path):
            return read_old_format(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (
        SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        struct.error,
    ) as error:
        raise MlbError(
            f"{path} is not a safetensors file or a PyTorch file of plain tensors."
        ) from error
    if not isinstance(state, dict) or not all(isinstance(each, Tensor) for each in state.values()):
        raise MlbError(f"{path} must hold a state dictionary: names and tensors, and nothing else.")
    return dict(state)


def load_state(model: nn.Module, state: State, path: Path, name: str) -> None:
    """Every weight of `model` must be in `state`, which may also hold a classifier."""
    wanted = {key: value for key, value in model.state_dict().items() if "num_batches" not in key}
    for key, value in wanted.items():
        if key not in state or state[key].shape != value.shape:
            found = f"has shape {tuple(state[key].shape)}" if key in state else "is missing"
            shape = tuple(value.shape)
            raise MlbError(f"{path} is not for {name}: {key}, of shape {shape}, {found}.")
    model.load_state_dict({key: state[key].float() for key in wanted}, strict=False)
