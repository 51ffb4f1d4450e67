"""Making probabilities as sure as the validation part shows that they may be."""

import torch
from torch import Tensor
from torch.nn import functional

from mlbcli.models.tasks import Form

_ITERATIONS = 50


def fit_calibration(form: Form, logits: Tensor, targets: Tensor) -> tuple[float, Tensor]:
    """A scale for all logits and, where labels are independent, a shift for each class.

    Neither changes a ranking or a chosen class. A standard normal prior on the shifts and on the
    scale's logarithm keeps a few clips, all of them right, from making a model certain.
    """
    log_scale = logits.new_zeros((), requires_grad=True)
    shifts = logits.new_zeros(logits.shape[1], requires_grad=True)
    has_shifts = form is Form.MULTI_LABEL
    loss = functional.binary_cross_entropy_with_logits if has_shifts else functional.cross_entropy
    optimiser = torch.optim.LBFGS(
        [log_scale, shifts] if has_shifts else [log_scale],
        max_iter=_ITERATIONS,
        line_search_fn="strong_wolfe",
    )

    def cost() -> Tensor:
        optimiser.zero_grad()
        prior = (log_scale.square() + shifts.square().sum()) / 2
        misfit = loss(logits * log_scale.exp() + shifts, targets, reduction="sum")
        total: Tensor = (misfit + prior) / len(logits)
        total.backward()
        return total

    optimiser.step(cost)
    return float(log_scale.detach().exp()), shifts.detach()
