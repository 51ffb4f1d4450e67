"""Temporal heads. All take features (batch x time x width) and a mask (batch x time).

A mask is true on a leading run of at least one step, and padding never changes an answer.
A clip head gives batch x classes logits; a step head gives batch x time x classes.
"""

from collections.abc import Callable
from functools import partial

from torch import nn

from mlbcli.core.options import COMMITTEE
from mlbcli.models.heads import clip, dilated, heatmaps, step, stgcn, tgm

# Called with the feature width and the number of classes, then any options of its own.
MakeHead = Callable[..., nn.Module]

CLIP_HEADS: dict[str, MakeHead] = {
    "mean": clip.MeanPool,
    "max": partial(clip.Pyramid, levels=(1,)),
    "pyramid": clip.Pyramid,
    "lstm": clip.FinalStates,
    "conv": clip.ConvolutionPool,
    "sub-events": clip.SubEvents,
    COMMITTEE: dilated.DilatedPool,
}

# Clip heads that take skeletons as they are stored, and no other features.
SKELETON_HEADS: dict[str, MakeHead] = {
    "stgcn": stgcn.STGCN,
    **{
        f"heatmap-{name}": partial(heatmaps.OnHeatmaps, pool=CLIP_HEADS[name])
        for name in ("max", "lstm", "sub-events")
    },
}

STEP_HEADS: dict[str, MakeHead] = {
    "frame": partial(step.SlidingMean, window=1),
    "mean": step.SlidingMean,
    "max": partial(step.SlidingPyramid, window=step.WINDOW, levels=(1,)),
    "pyramid": step.SlidingPyramid,
    "lstm": step.Recurrent,
    "conv": step.Convolution,
    "sub-events": step.SlidingSubEvents,
    "super-events": partial(step.WithSuperEvents, local=partial(step.SlidingMean, window=1)),
    "sub-super": partial(step.WithSuperEvents, local=step.SlidingSubEvents),
    "tgm": tgm.GaussianMixtures,
    "tgm-super": partial(tgm.GaussianMixtures, super_events=True),
    COMMITTEE: dilated.DilatedSteps,
}
