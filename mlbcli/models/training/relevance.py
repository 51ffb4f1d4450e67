"""A linear model over steps x features that also learns which steps matter."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

# The mean over clips, of their logits.
Loss = Callable[[Tensor], Tensor]

_ROUNDS, _ITERATIONS = 5, 40
# A clip's weighted features have this length, which sets how strongly the weights are held back.
LENGTH = 5.7
# A step's relevance is its squared weight, with this share from each neighbour, to this power.
_NEIGHBOURS_SHARE, _SHARPNESS = 0.15, 0.9


def fit_linear(values: Tensor, outputs: int, loss: Loss) -> tuple[Tensor, Tensor, Tensor]:
    """Weights (outputs x steps·features), biases, and each step's relevance from 0 to 1.

    `values` is clips x steps x features. Each round holds a step back by how little the round
    before used it. Most of a delivery says nothing about the pitch, and a few hundred clips cannot
    outweigh that much noise.
    """
    relevance = values.new_ones(values.shape[1])
    for _ in range(_ROUNDS):
        weights, biases = fit_ridge(values, relevance, outputs, loss)
        used = weights.square().sum(0).view_as(values[0]).sum(1)
        beside = functional.pad(used, (1, 1))
        used = used + _NEIGHBOURS_SHARE * (beside[:-2] + beside[2:] - 2 * used)
        relevance = (used / used.max().clamp(min=1e-30)) ** _SHARPNESS
    return weights, biases, relevance


def most_relevant(relevance: Tensor, count: int) -> Tensor:
    # Stable, so that equally relevant steps keep their order on every device.
    return relevance.argsort(descending=True, stable=True)[:count]


def fit_ridge(values: Tensor, relevance: Tensor, outputs: int, loss: Loss) -> tuple[Tensor, Tensor]:
    """The best weights and biases, under a Gaussian prior that is wider for relevant steps."""
    flat, mean = values.flatten(1), values.mean(0).flatten()
    energy = values.var(0, correction=0).sum(1)
    scales = (relevance / (relevance * energy).sum().clamp(min=1e-6)).sqrt() * LENGTH
    scales = scales.repeat_interleave(values.shape[2])
    weights, biases = values.new_zeros(outputs, len(mean)), values.new_zeros(outputs)

    def misfit() -> Tensor:
        scaled = weights * scales
        return loss(functional.linear(flat, scaled, biases - scaled @ mean)) * len(values)

    _minimise(misfit, weights, biases)
    return weights * scales, biases - (weights * scales) @ mean


def fit_biases(logits: Tensor, loss: Loss) -> Tensor:
    """What is best added to all of these clips' logits."""
    biases = logits.new_zeros(logits.shape[1])
    _minimise(lambda: loss(logits + biases) * len(logits), biases)
    return biases


def _minimise(misfit: Callable[[], Tensor], *unknowns: Tensor) -> None:
    """In place, with a standard normal prior on each."""
    optimiser = torch.optim.LBFGS(
        [each.requires_grad_() for each in unknowns],
        max_iter=_ITERATIONS,
        history_size=8,
        line_search_fn="strong_wolfe",
    )

    def cost() -> Tensor:
        optimiser.zero_grad()
        total = misfit() + sum(each.square().sum() for each in unknowns) / 2
        total.backward()
        return total

    optimiser.step(cost)
    for each in unknowns:
        each.requires_grad_(False)
