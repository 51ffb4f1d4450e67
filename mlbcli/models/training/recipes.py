"""How a head is optimised: our default, and the first paper's."""

import math
from dataclasses import dataclass

from torch import Tensor

from mlbcli.core.options import COMMITTEE, RecipeName

LARGEST_RATE = 0.01
CLIP_BATCH, STEP_BATCH = 32, 8
# Each clip is some 60 pictures there, all with gradients.
HEATMAP_BATCH = 4
FEWEST_BATCHES = 16
COMMITTEE_RATE = 0.003


@dataclass(frozen=True)
class Recipe:
    name: RecipeName
    epochs: int
    seed: int
    head: str = ""

    @property
    def _is_for_committee(self) -> bool:
        return self.name is RecipeName.DEFAULT and self.head == COMMITTEE

    @property
    def weight_decay(self) -> float:
        return 0.05 if self._is_for_committee else 0

    @property
    def keeps_last_epoch(self) -> bool:
        """The committee improves to the end, so a small validation part would pick by luck."""
        return self._is_for_committee

    def dropout(self, width: int) -> float:
        """Narrow features have no spare copies of what they say, so less of them is dropped."""
        return 0 if self.name is RecipeName.PAPER else min(0.5, width / 1024)

    def regression_gain(self, width: int) -> float:
        """The deviations of the target that one unit of a head's output stands for.

        At the paper's rate, a single step on wide features would move the answer by tens of
        deviations, and training never recovers from that.
        """
        return 1 / math.sqrt(width) if self.name is RecipeName.PAPER else 1

    def batch_size(self, clips: int, per_step: bool) -> int:
        """A small dataset gets small batches, so that an epoch still takes several steps."""
        most = STEP_BATCH if per_step else CLIP_BATCH
        most = HEATMAP_BATCH if self.head.startswith("heatmap-") else most
        return min(most, max(2, clips // FEWEST_BATCHES))

    def learning_rate(self, parameter: Tensor, epoch: int) -> float:
        if self.name is RecipeName.PAPER:
            # A tenth every 10 of its 50 epochs; a shorter trial keeps that shape.
            return LARGEST_RATE * 0.1 ** (5 * epoch // self.epochs)
        # Adam moves every weight equally far, so a layer with many inputs needs a lower rate.
        rate = min(LARGEST_RATE, 0.05 / math.sqrt(parameter.numel() / len(parameter)))
        rate = COMMITTEE_RATE if self._is_for_committee else rate
        return rate * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
