"""Weights from a formula, as the project holds none. They follow each tensor's name and shape."""

import zlib

import torch

from mlbcli.models.training.committee import Committee


def answers(model, width):
    """The model's outputs for one clip, once every stored tensor has its made-up value."""

    def wave(name, shape):
        steps = torch.arange(torch.Size(shape).numel(), dtype=torch.float64)
        return (steps * 0.37 + zlib.crc32(name.encode()) % 100).sin().view(shape).float()

    def made_up(name, tensor):
        values = wave(name, tensor.shape)
        if name == "output_scale" and isinstance(model, Committee):
            return torch.ones_like(tensor)  # As in every such run that was not calibrated.
        if name.endswith(("spreads", "relevance")):
            return 1 + values / 2
        if tensor.ndim > 1:
            return values / tensor[0].numel() ** 0.5
        return 1 + values / 4 if name.endswith(("var", "weight", "scale")) else values / 4

    model.load_state_dict({name: made_up(name, each) for name, each in model.state_dict().items()})
    with torch.no_grad():
        outputs = model.eval()(
            wave("input", (1, 11, width)) / 2, torch.ones(1, 11, dtype=torch.bool)
        )
    return outputs.reshape(-1, outputs.shape[-1]).mean(0).tolist()
