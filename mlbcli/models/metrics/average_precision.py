"""Average precision as scikit-learn defines it, for every resample of the games."""

import numpy as np
from numpy.typing import NDArray

from mlbcli.models.metrics.bootstrap import Floats, Games, ratio

_THRESHOLDS_AT_ONCE = 256


def average_precision(
    scores: Floats, hits: NDArray[np.bool_], games: Games, positives: Floats
) -> Floats:
    """Equal scores share one threshold. `positives` is each resample's count, found or not."""
    thresholds = np.unique(scores[hits])
    count, game_count = len(thresholds), games.weights.shape[1]
    # Thresholds are numbered from the highest; `count` stands for below them all.
    cells = (count - thresholds.searchsorted(scores, "right")) * game_count + games.of_row
    new_hits, new_rows = (
        np.bincount(cells, weights, (count + 1) * game_count).reshape(-1, game_count)[:count]
        for weights in (hits, None)
    )
    tables = np.stack([new_hits, new_hits.cumsum(axis=0), new_rows.cumsum(axis=0)]).astype(float)
    area = np.zeros(len(games.weights))
    for first in range(0, count, _THRESHOLDS_AT_ONCE):
        gained, found, ranked = tables[:, first : first + _THRESHOLDS_AT_ONCE] @ games.weights.T
        area += np.einsum("tr,tr->r", gained, found / np.maximum(ranked, 1))
    return ratio(area, positives)
