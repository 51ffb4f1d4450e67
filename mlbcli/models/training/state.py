"""All that a run needs to go on after a kill, in one safetensors file."""

import json
from dataclasses import dataclass, field

import torch
from safetensors.torch import load, save
from torch import Tensor, nn


@dataclass
class Progress:
    """`history` has an entry for each finished epoch."""

    history: list[dict[str, float | None]] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def dump_state(model: nn.Module, optimiser: torch.optim.Optimizer, progress: Progress) -> bytes:
    groups = {"model": model.state_dict(), "best": progress.best_weights}
    groups |= {str(number): state for number, state in optimiser.state_dict()["state"].items()}
    tensors = {
        f"{group}/{name}": value.detach().cpu().clone(memory_format=torch.contiguous_format)
        for group, values in groups.items()
        for name, value in values.items()
    }
    text = json.dumps([progress.history, progress.best_epoch]).encode()
    return save(tensors | {"progress/json": torch.frombuffer(bytearray(text), dtype=torch.uint8)})


def restore_state(content: bytes, model: nn.Module, optimiser: torch.optim.Optimizer) -> Progress:
    groups: dict[str, dict[str, Tensor]] = {}
    for key, value in load(content).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = value
    model.load_state_dict(groups["model"])
    moments = {int(group): state for group, state in groups.items() if group.isdigit()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    history, best_epoch = json.loads(groups["progress"]["json"].numpy().tobytes())
    return Progress(history, best_epoch, groups["best"])
