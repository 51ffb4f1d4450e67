"""Telling features that were saved as width x steps, from their shapes and their clips' lengths."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_FPS
from mlbcli.core.names import Axes

# Samples a second of cameras, sensors and spectrograms. So many rows may well be steps.
_USUAL_RATES = np.array([24, 25, 30, 48, 50, 60, 90, 100, 120, 200, 240, 250, 300, 500, 1000])
# A count may miss its rate by these steps at the clip's edges, and by NTSC's part in a thousand.
_EDGE_STEPS, _NTSC_SHARE = 3, 0.001
# Networks are a multiple of 128 wide, from ViT-S's 384 up, or give ImageNet's 1,000 scores. Lower
# multiples are as often a fixed number of steps.
_WIDTH_UNIT, _NARROWEST_NETWORK, _IMAGENET_CLASSES = 128, 384, 1000
# Up to this share of the files, or one file, may have a wrong shape and fail alone.
_STRAY_SHARE = 0.1
# A count follows the clips' lengths if dividing by them leaves less than this share of its spread.
_SPREAD_LEFT = 0.75

Counts = NDArray[np.int64]


def check_steps_come_first(shapes: Sequence[tuple[int, ...]], lengths_s: Sequence[float]) -> None:
    rows, columns = np.array(shapes).T
    if cause := _sign_of_width_first(rows, columns, np.array(lengths_s)):
        raise MlbError(
            f"These features seem to be transposed, as width x steps: {cause}. If so, add "
            f"--axes {Axes.WIDTH_STEPS}. If they are steps x width, add --axes {Axes.STEPS_WIDTH}."
        )


def _sign_of_width_first(
    rows: Counts, columns: Counts, lengths_s: NDArray[np.float64]
) -> str | None:
    if _follows(rows, lengths_s) or not _is_constant(rows):
        return None
    usual = _commonest(rows)
    if _follows(columns, lengths_s) or not _is_constant(columns):
        return (
            f"the first axis stays at {usual:,} from clip to clip, while the second goes from "
            f"{columns.min():,} to {columns.max():,}"
        )
    # Each axis has one size, so only the sizes themselves can tell.
    is_network = (rows % _WIDTH_UNIT == 0) & (rows >= _NARROWEST_NETWORK)
    is_width = is_network | (rows == _IMAGENET_CLASSES) | (rows > MAX_FPS * lengths_s)
    has_steps_second = (columns < rows) | _is_at_usual_rate(columns, lengths_s)
    if (is_width & has_steps_second & ~_is_at_usual_rate(rows, lengths_s)).mean() > 0.5:
        return (
            f"a clip of {np.median(lengths_s):.3g} s would have {usual:,} steps of width "
            f"{_commonest(columns):,}"
        )
    return None


def _commonest(counts: Counts) -> int:
    return int(Counter(counts.tolist()).most_common(1)[0][0])


def _is_constant(counts: Counts) -> bool:
    return bool((counts != _commonest(counts)).sum() <= max(1, _STRAY_SHARE * len(counts)))


def _follows(counts: Counts, lengths_s: NDArray[np.float64]) -> bool:
    def spread(values: NDArray[np.number]) -> float:
        return float(np.abs(np.log(values / np.median(values))).mean())

    return spread(counts / lengths_s) < _SPREAD_LEFT * spread(counts)


def _is_at_usual_rate(counts: Counts, lengths_s: NDArray[np.float64]) -> NDArray[np.bool_]:
    expected = np.outer(lengths_s, _USUAL_RATES)
    is_near = np.abs(counts[:, None] - expected) <= _EDGE_STEPS + _NTSC_SHARE * expected
    return np.asarray(is_near.any(axis=1))
