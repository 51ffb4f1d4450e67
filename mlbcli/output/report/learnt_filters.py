"""A run's sub-event and super-event filters, as in the first paper's Figures 6 to 8."""

from dataclasses import dataclass

import torch

from mlbcli.experiments.trained import TrainedRun
from mlbcli.models.heads.catalogue import WINDOW
from mlbcli.models.heads.filters import SubEventFilters, SuperEvents
from mlbcli.models.metrics.bootstrap import Floats

# Sub-events scale with a clip's length, so any number of steps gives the same shape.
_SMOOTH_STEPS = 100


@dataclass(frozen=True)
class Filters:
    title: str
    # By name, rows of weights over time.
    curves: dict[str, Floats]
    # Whether they span a window that slides along the clip, and not all of it.
    slides: bool = False


@torch.no_grad()
def learnt_filters(run: TrainedRun, clip_steps: int) -> list[Filters]:
    found, slides = [], run.task.per_step
    for module in run.model.modules():
        if isinstance(module, SubEventFilters):
            steps = WINDOW if slides else _SMOOTH_STEPS
            rows = module(torch.ones(1, steps, dtype=torch.bool))[0].split(module.gaussians)
            curves = {f"Filter {n}": each.double().numpy() for n, each in enumerate(rows, 1)}
            found.append(Filters(f"Sub-event filters of {run.name}", curves, slides))
        elif isinstance(module, SuperEvents):
            bumps = module.filters(torch.ones(1, clip_steps, dtype=torch.bool))[0]
            mixed = (module.attention.softmax(1) @ bumps.sum(1)).double().numpy()
            curves = dict(zip(run.classes, mixed[:, None], strict=True))
            found.append(Filters(f"Super-event filters of {run.name}", curves))
    return found
