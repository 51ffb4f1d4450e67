"""How well scores rank each class, and whether they are as sure as they are right."""

import numpy as np
from numpy.typing import NDArray

from mlbcli.models.metrics.bootstrap import Floats, Games, Integers
from mlbcli.models.tasks import Form

BINS = 15


def area_under_roc(scores: Floats, hits: NDArray[np.bool_]) -> float:
    """The chance that a positive outscores a negative; a tie counts half. NaN without both."""
    if hits.all() or not hits.any():
        return np.nan
    negatives, positives = np.sort(scores[~hits]), np.sort(scores[hits])
    beaten = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(beaten.mean() / 2 / len(negatives))


def are_probabilities(scores: Floats) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def claims(form: Form, scores: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Probabilities, and whether each came true: of the chosen class, or of every label."""
    if form is Form.MULTI_LABEL:
        return scores, targets
    chosen = scores.argmax(axis=1, keepdims=True)
    return np.take_along_axis(scores, chosen, 1), np.take_along_axis(targets, chosen, 1)


def bins_of(probabilities: Floats) -> Integers:
    return np.minimum((probabilities * BINS).astype(np.intp), BINS - 1)


def calibration_error(form: Form, scores: Floats, targets: Floats, games: Games) -> Floats:
    """The mean gap between probability and frequency over equal bins, and then over the labels."""
    if not are_probabilities(scores):
        return np.full(len(games.weights), np.nan)
    claimed, happened = claims(form, scores, targets)
    game_count, gaps = games.weights.shape[1], np.zeros(len(games.weights))
    for own, truth in zip(claimed.T, happened.T, strict=True):
        excess = np.bincount(games.of_row * BINS + bins_of(own), own - truth, game_count * BINS)
        gaps += np.abs(games.weights @ excess.reshape(game_count, BINS)).sum(axis=1)
    error: Floats = gaps / games.total(np.ones(len(scores))) / claimed.shape[1]
    return error
