"""What the committee learns of each pitcher, on top of what it learns from them all.

Every table has a row for each pitcher's number. Row 0 serves anybody whom it does not know.
"""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlbcli.models.heads.kinematics import KINEMATICS_WIDTH
from mlbcli.models.training.committee import SPEED_BINS, TYPE_SLOTS
from mlbcli.models.training.relevance import fit_biases, fit_linear, fit_ridge, most_relevant

# The linear model of all pitchers counts for this much, and each one's own fits what is left.
_POOLED_SHARE = 0.5
# The speeds of a pitch's likely types count for this much, if all his training clips have a type.
_BY_TYPE_SHARE = 0.7
# Each type's speeds start with this many clips of his usual ones, and no speed is impossible.
_USUAL_CLIPS, _LEAST_COUNT = 0.1, 1e-3


class Loss(Protocol):
    def __call__(self, logits: Tensor, clips: Tensor) -> Tensor:
        """The mean loss of these logits, which are of these training clips."""


class OwnOutputs(nn.Module):
    """A last layer for each pitcher. It starts at zero, and his clips alone move it."""

    def __init__(self, pitchers: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(pitchers + 1, outputs * inputs))

    def forward(self, values: Tensor, pitchers: Tensor) -> Tensor:
        # Indexing would add up its gradients in no fixed order.
        weights = functional.one_hot(pitchers, len(self.weight)).float() @ self.weight
        return (weights.view(len(values), -1, values.shape[1]) * values[:, None]).sum(2)


class OwnLinear(nn.Module):
    """Each pitcher's usual answer, and a linear model of his departures at the telling steps."""

    steps: Tensor
    usual: Tensor
    weights: Tensor
    biases: Tensor

    def __init__(self, pitchers: int, steps: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("steps", torch.arange(steps))
        self.register_buffer("usual", torch.zeros(pitchers + 1, outputs))
        self.register_buffer(
            "weights", torch.zeros(pitchers + 1, outputs, steps * KINEMATICS_WIDTH)
        )
        self.register_buffer("biases", torch.zeros(pitchers + 1, outputs))

    def fit(self, departures: Tensor, pitchers: Tensor, loss: Loss) -> Tensor:
        """Gives each step's relevance, which takes all their clips to tell."""
        outputs, clips = self.usual.shape[1], torch.arange(len(pitchers), device=pitchers.device)
        own_clips = {number: clips[pitchers == number] for number in range(1, len(self.usual))}

        def beyond(offsets: Tensor, own: Tensor) -> Callable[[Tensor], Tensor]:
            return lambda logits: loss(logits + offsets, own)

        for pitcher, own in own_clips.items():
            nothing = departures.new_zeros(len(own), outputs)
            self.usual[pitcher] = fit_biases(nothing, partial(loss, clips=own))
        *_, relevance = fit_linear(departures, outputs, beyond(self.usual[pitchers], clips))
        self.steps = steps = most_relevant(relevance, len(self.steps))
        read = departures[:, steps]
        pooled = fit_ridge(read, relevance[steps], outputs, beyond(self.usual[pitchers], clips))
        self.weights[1:], self.biases[1:] = (_POOLED_SHARE * each for each in pooled)
        for pitcher, own in own_clips.items():
            so_far = functional.linear(read[own].flatten(1), self.weights[pitcher])
            so_far += self.biases[pitcher] + self.usual[pitcher]
            weights, biases = fit_ridge(read[own], relevance[steps], outputs, beyond(so_far, own))
            self.weights[pitcher] += weights
            self.biases[pitcher] += biases
        return relevance

    def forward(self, departures: Tensor, pitchers: Tensor) -> Tensor:
        read = departures[:, self.steps].flatten(1)[..., None]
        return (self.weights[pitchers] @ read)[..., 0] + (self.biases + self.usual)[pitchers]


class SpeedByType(nn.Module):
    """Most of a pitch's speed follows from its type, which is the easier of the two to learn."""

    speeds: Tensor
    shares: Tensor

    def __init__(self, pitchers: int, steps: int) -> None:
        super().__init__()
        self.linear = OwnLinear(pitchers, steps, TYPE_SLOTS)
        self.register_buffer("speeds", torch.zeros(pitchers + 1, TYPE_SLOTS, SPEED_BINS))
        self.register_buffer("shares", torch.zeros(pitchers + 1))

    def fit(self, departures: Tensor, pitchers: Tensor, types: Tensor, speeds: Tensor) -> None:
        """`types` and `speeds` are each clip's shares of the slots and bins; zeros if unknown."""

        def loss(logits: Tensor, clips: Tensor) -> Tensor:
            return functional.cross_entropy(logits, types[clips])

        self.linear.fit(departures, pitchers, loss)
        for pitcher in range(1, len(self.shares)):
            own = pitchers == pitcher
            # A type that he never threw gets his usual speeds.
            counts = types[own].T @ speeds[own] + speeds[own].mean(0) * _USUAL_CLIPS + _LEAST_COUNT
            self.speeds[pitcher] = (counts / counts.sum(1, keepdim=True)).log()
            if types[own].any(0).sum() > 1:
                self.shares[pitcher] = _BY_TYPE_SHARE * types[own].sum(1).mean()

    def forward(self, of_speed: Tensor, of_type: Tensor, pitchers: Tensor) -> Tensor:
        """The logits of speed, drawn towards the speeds of his likely types."""
        by_type = (of_type.log_softmax(1)[..., None] + self.speeds[pitchers]).logsumexp(1)
        return of_speed.lerp(by_type, self.shares[pitchers, None])
