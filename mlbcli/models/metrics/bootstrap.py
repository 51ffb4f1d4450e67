"""Resampling whole games, since the clips of one game resemble each other.

Every metric is computed for all resamples at once, from per-game totals. Row 0 of the weights is
the real test part, so a score and its interval come from the same code.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Numbers = NDArray[np.bool_ | np.integer | np.floating]
Integers = NDArray[np.intp]

RESAMPLES = 1000
_SEED = 0


@dataclass(frozen=True)
class Games:
    """`weights` is resamples x games: how often each game was drawn."""

    of_row: Integers
    weights: Floats

    @classmethod
    def resampled(cls, game_of_row: Integers, resamples: int = RESAMPLES) -> "Games":
        count = int(game_of_row.max()) + 1
        random = np.random.default_rng(_SEED)
        draws = random.multinomial(count, np.full(count, 1 / count), resamples if count > 1 else 0)
        return cls(game_of_row, np.vstack([np.ones(count), draws]))

    def total(self, values: Numbers) -> Floats:
        return self.weights @ np.bincount(self.of_row, values, self.weights.shape[1])

    def mean(self, values: Numbers) -> Floats:
        return self.total(values) / self.total(np.ones(len(values)))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """NaN, meaning undefined, where the denominator is zero."""
    undefined = np.full_like(numerator, np.nan)
    return np.divide(numerator, denominator, out=undefined, where=denominator > 0)


def mean_of_defined(per_class: Floats) -> Floats:
    """Over the first axis of classes x resamples, for the classes that the real test part has.

    Where a resample lacks a class, its real score stands in. Leaving it out would lift the mean
    whenever a rare, badly scored class was not drawn.
    """
    filled = np.where(np.isnan(per_class), per_class[:, :1], per_class)
    return ratio(np.nansum(filled, axis=0), (~np.isnan(filled)).sum(axis=0))


def point(values: Floats) -> float | None:
    return None if np.isnan(values[0]) else float(values[0])


def interval(values: Floats) -> tuple[float, float] | None:
    """The middle 95% of the resamples; None with a single game."""
    defined = values[1:][~np.isnan(values[1:])]
    if not len(defined):
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)


def paired_interval(differences: Floats, games: Games) -> tuple[float, float] | None:
    """For one score less another on the same resamples; None with a single game.

    With four games, the resamples' middle 95% would exclude zero for one pair of equal models in
    six. Their spread and Student's t give the right rate for any number of games.
    """
    from scipy.special import stdtrit

    if len(defined := differences[1:][~np.isnan(differences[1:])]) < 2:
        return None
    count = games.weights.shape[1]
    reach = float(stdtrit(count - 1, 0.975) * defined.std() * np.sqrt(count / (count - 1)))
    return float(differences[0]) - reach, float(differences[0]) + reach
