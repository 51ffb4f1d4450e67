"""Checking another program's array, and giving its joints a confidence on our scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Layout
from mlbcli.video.pose.layouts import ABSENT, JOINT_COUNTS, ORDERS, layouts_with

MAX_CLIP_BYTES = 100_000_000
MAX_FRAMES, MAX_PEOPLE = 100_000, 200
# The bytes of one skeleton of 25 joints.
_SKELETON_BYTES = 300
# Heatmap peaks overshoot 1 a little, so scores up to this are on our scale already.
_HIGHEST_CONFIDENCE = 2
# A clip's highest score is a percentage within these bounds, which allow for that overshoot.
_PERCENTAGES = (20, 120)
# Scores dip below zero for a few lost joints. If over this share do, they are depths or logits.
_MOST_NEGATIVE_SHARE = 0.25


@dataclass(frozen=True)
class Keypoints:
    """Frames x people x joints x (x, y, confidence) in the file's units; zeros if missed."""

    name: str
    values: NDArray[np.float32]
    layout: Layout

    @classmethod
    def of(cls, name: str, array: NDArray[Any], layout: Layout | None) -> "Keypoints":
        shape = array.shape
        if array.ndim == 3:  # One person.
            array = array[:, None]
        fitting = layouts_with(array.shape[2]) if array.ndim == 4 else []
        columns = (2, 3, 4) if Layout.MEDIAPIPE in fitting else (2, 3)
        if not fitting or shape[-1] not in columns or array.dtype.kind not in "fiu":
            raise MlbError(
                f"{name} is {array.dtype} of shape {shape}; expected frames x people x joints x "
                f"(x, y) or (x, y, confidence), with {_either(JOINT_COUNTS)} joints."
            )
        if layout and layout not in fitting:
            raise MlbError(
                f"{name} has {shape[-2]} joints, and --layout {layout} has "
                f"{_either(list(ORDERS[layout].counts))}. Give --layout {_either(fitting)}."
            )
        if not len(array):
            raise MlbError(f"{name} has no frames.")
        check_counts(name, *array.shape[:2])
        layout = layout or fitting[0]
        return cls(name, _with_confidence(name, array.astype(np.float32), layout), layout)


def check_counts(name: str, frames: int, people: int) -> None:
    most_skeletons = MAX_CLIP_BYTES // _SKELETON_BYTES
    if frames > MAX_FRAMES or people > MAX_PEOPLE or frames * people > most_skeletons:
        raise MlbError(
            f"{name} has {frames:,} frames of {people:,} people; the limits are {MAX_FRAMES:,} "
            f"frames, {MAX_PEOPLE} people and {most_skeletons:,} skeletons."
        )


def _with_confidence(name: str, array: NDArray[np.float32], layout: Layout) -> NDArray[np.float32]:
    positions, scores = array[..., :2], array[..., -1]
    # Other programs mark a missed joint with NaN, or leave it at the origin.
    is_placed = np.asarray(np.isfinite(array).all(axis=-1) & positions.any(axis=-1))
    # MediaPipe's visibility is never negative, and its depth is measured from the hips.
    is_depth = layout is Layout.MEDIAPIPE and array.shape[-1] == 3 and _is_signed(scores[is_placed])
    if array.shape[-1] == 2 or is_depth:
        # With no score to say so, (-1, -1) marks a missed joint too.
        is_placed &= (positions != -1).any(axis=-1)
        confidences = np.ones_like(scores)
    else:
        body = [joint for joint in ORDERS[layout].joints if joint != ABSENT]
        of_body = scores[..., body][is_placed[..., body]]
        most_negative = 0 if layout is Layout.MEDIAPIPE else _MOST_NEGATIVE_SHARE
        if _is_signed(of_body) and (of_body < 0).mean() > most_negative:
            raise MlbError(
                f"The last column of {name} has negative values, so it is a depth or a logit, and "
                "no confidence. Save x and y alone: array[..., :2]."
            )
        confidences = np.divide(scores, np.float32(_full_score(float(of_body.max(initial=0)))))
    keypoints = np.concatenate([positions, confidences[..., None]], axis=-1)
    keypoints[~is_placed] = 0
    return keypoints


def _is_signed(scores: NDArray[np.float32]) -> bool:
    """One negative value alone is a mark for missed joints."""
    return len(np.unique(scores[scores < 0])) > 1


def _full_score(highest: float) -> float:
    """The score that stands for a confidence of 1."""
    if highest <= _HIGHEST_CONFIDENCE:
        return 1
    return 100 if _PERCENTAGES[0] < highest <= _PERCENTAGES[1] else highest


def _either(choices: list[int] | list[Layout]) -> str:
    *others, last = map(str, choices)
    return f"{', '.join(others)} or {last}" if others else last
