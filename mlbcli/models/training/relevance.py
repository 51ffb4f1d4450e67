"""A linear model over steps x features that also learns which steps matter."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

_ROUNDS, _ITERATIONS = 5, 40
# A clip's weighted features have this length, which sets how strongly the weights are held back.
LENGTH = 5.7
# A step's relevance is its squared weight, with this share from each neighbour, to this power.
_NEIGHBOURS_SHARE, _SHARPNESS = 0.15, 0.9


def fit_linear(
    values: Tensor, outputs: int, loss: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor, Tensor]:
    """Weights (outputs x steps·features), biases, and each step's relevance from 0 to 1.

    `values` is clips x steps x features, and `loss` is the mean over clips. Each round holds a step
    back by how little the round before used it. Most of a delivery says nothing about the pitch,
    and a few hundred clips cannot outweigh that much noise.
    """
    mean = values.mean(0)
    centred = values - mean
    flat, energy = centred.flatten(1), centred.square().mean(0).sum(1)
    relevance = torch.ones_like(energy)
    for _ in range(_ROUNDS):
        scales = (relevance / (relevance * energy).sum().clamp(min=1e-6)).sqrt() * LENGTH
        weights, biases = _ridge(flat, scales.repeat_interleave(values.shape[2]), outputs, loss)
        used = weights.square().sum(0).view_as(mean).sum(1)
        beside = functional.pad(used, (1, 1))
        used = used + _NEIGHBOURS_SHARE * (beside[:-2] + beside[2:] - 2 * used)
        relevance = (used / used.max().clamp(min=1e-30)) ** _SHARPNESS
    return weights, biases - weights @ mean.flatten(), relevance


def _ridge(
    values: Tensor, scales: Tensor, outputs: int, loss: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """The best weights and biases under a Gaussian prior with these deviations."""
    weights = values.new_zeros(outputs, values.shape[1], requires_grad=True)
    biases = values.new_zeros(outputs, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weights, biases], max_iter=_ITERATIONS, history_size=8, line_search_fn="strong_wolfe"
    )

    def cost() -> Tensor:
        optimiser.zero_grad()
        prior = (weights.square().sum() + biases.square().sum()) / 2
        total = loss(functional.linear(values, weights * scales, biases)) * len(values) + prior
        total.backward()
        return total

    optimiser.step(cost)
    return weights.detach() * scales, biases.detach()
