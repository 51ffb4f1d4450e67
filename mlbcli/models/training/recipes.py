"""How a head is optimised: our default, and the first paper's."""

import math
from dataclasses import dataclass

from torch import Tensor

from mlbcli.core.names import RecipeName
from mlbcli.core.options import Training
from mlbcli.models.heads.catalogue import HeadSpec

LARGEST_RATE = 0.01
CLIP_BATCH, STEP_BATCH = 32, 8
FEWEST_BATCHES = 16


@dataclass(frozen=True)
class Recipe:
    options: Training
    head: HeadSpec

    @property
    def _is_paper(self) -> bool:
        return self.options.recipe is RecipeName.PAPER

    @property
    def weight_decay(self) -> float:
        return 0 if self._is_paper else self.head.weight_decay

    @property
    def keeps_last_epoch(self) -> bool:
        return self.head.keeps_last_epoch and not self._is_paper

    def dropout(self, width: int, is_pose: bool) -> float:
        """Narrow features have no spare copies of what they say, so less of them is dropped."""
        if self.options.dropout is not None:
            return self.options.dropout
        # Joints are augmented in their own way.
        return 0 if self._is_paper or is_pose else min(0.5, width / 1024)

    def regression_gain(self, width: int) -> float:
        """The deviations of the target that one unit of a head's output stands for.

        At the paper's rate, a single step on wide features would move the answer by tens of
        deviations, and training never recovers from that.
        """
        return 1 / math.sqrt(width) if self._is_paper else 1

    def batch_size(self, clips: int, per_step: bool) -> int:
        """A small dataset gets small batches, so that an epoch still takes several steps."""
        most = self.head.largest_batch or (STEP_BATCH if per_step else CLIP_BATCH)
        return self.options.batch_size or min(most, max(2, clips // FEWEST_BATCHES))

    def learning_rate(self, parameter: Tensor, epoch: int) -> float:
        if self._is_paper:
            # A tenth every 10 of its 50 epochs; a shorter trial keeps that shape.
            return (self.options.lr or LARGEST_RATE) * 0.1 ** (5 * epoch // self.options.epochs)
        # Adam moves every weight equally far, so a layer with many inputs needs a lower rate.
        rate = min(LARGEST_RATE, 0.05 / math.sqrt(math.prod(parameter.shape[1:])))
        rate = self.options.lr or self.head.learning_rate or rate
        return rate * (1 + math.cos(math.pi * epoch / self.options.epochs)) / 2
