"""Each form of task's metrics. A value holds the real score, then one for each resample."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mlbcli.models.metrics import events
from mlbcli.models.metrics.average_precision import average_precision
from mlbcli.models.metrics.bootstrap import Floats, Games, mean_of_defined, ratio
from mlbcli.models.tasks import Form

# A class is frequent if it has this many test positives. One with fewer moves the mean by luck.
FREQUENT = 10
_IN_MPH = ("mae", "rmse")


@dataclass
class Scores:
    overall: dict[str, Floats]
    by_class: dict[str, Floats] = field(default_factory=dict)
    confusion: list[list[int]] | None = None


def to_scores(form: Form, logits: Floats) -> Floats:
    """Probabilities, or the predicted numbers."""
    if form is Form.REGRESSION:
        return logits
    if form is Form.MULTI_LABEL:
        return np.exp(-np.logaddexp(0, -logits))
    probabilities: Floats = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    return probabilities


def score(
    form: Form, scores: Floats, targets: Floats, games: Games, support: Floats | None = None
) -> Scores:
    """Rows x classes in. `support` counts each class's positives, if they are not single rows."""
    if form is Form.REGRESSION:
        errors = (scores - targets)[:, 0]
        return Scores({"mae": games.mean(np.abs(errors)), "rmse": np.sqrt(games.mean(errors**2))})
    if form is Form.SINGLE_LABEL:
        return _classification(scores, targets, games)
    by_class = zip(scores.T, targets.T, strict=True)
    precisions = np.stack(
        [average_precision(own, truth > 0, games, games.total(truth)) for own, truth in by_class]
    )
    frequent = (targets.sum(axis=0) if support is None else support) >= FREQUENT
    overall = {
        "map": mean_of_defined(precisions),
        "map_frequent": mean_of_defined(precisions[frequent]),
    }
    return Scores(overall, {"ap": precisions})


def _classification(scores: Floats, targets: Floats, games: Games) -> Scores:
    classes = targets.shape[1]
    predicted, true = scores.argmax(axis=1), targets.argmax(axis=1)
    right = predicted == true
    recalls = np.stack([ratio(games.total(right * own), games.total(own)) for own in targets.T])
    confusion = np.bincount(true * classes + predicted, minlength=classes**2)
    overall = {"accuracy": games.mean(right), "balanced_accuracy": mean_of_defined(recalls)}
    return Scores(overall, {"recall": recalls}, confusion.reshape(classes, classes).tolist())


def event_scores(
    proposals: Mapping[tuple[int, int], Floats],
    truths: Mapping[tuple[int, int], Floats],
    classes: int,
    clip_games: Games,
) -> dict[str, Floats]:
    """Event mAP at each IoU. Both mappings are by clip and class number.

    A true event is its start and end. A proposal also has its confidence; the surest come first.
    """
    clips, precisions = range(len(clip_games.of_row)), []
    for number in range(classes):
        true = [truths.get((clip, number), np.empty((0, 2))) for clip in clips]
        proposed = [proposals.get((clip, number), np.empty((0, 3))) for clip in clips]
        hits = np.hstack(list(map(events.match, proposed, true)))
        of_proposal = clip_games.of_row.repeat(list(map(len, proposed)))
        proposal_games = Games(of_proposal, clip_games.weights)
        positives = clip_games.total(np.array(list(map(len, true))))
        confidences = np.vstack(proposed)[:, 2]
        precisions.append(
            [average_precision(confidences, row, proposal_games, positives) for row in hits]
        )
    by_iou = zip(events.IOU_THRESHOLDS, np.array(precisions).swapaxes(0, 1), strict=True)
    return {f"event_map_{iou}": mean_of_defined(per_class) for iou, per_class in by_iou}


def is_error(metric: str) -> bool:
    """Whether less is better."""
    return metric in (*_IN_MPH, "ece")


def in_units(metric: str, value: float) -> str:
    """In mph, or in percent."""
    return f"{value:.2f}" if metric in _IN_MPH else f"{100 * value:.1f}"
