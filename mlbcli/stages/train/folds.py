"""Joining the trained folds of a cross-validation into one run."""

from dataclasses import replace
from statistics import fmean, median_low

import numpy as np

from mlbcli.experiments.new_runs import NEVER, finish_run, in_classes, new_card
from mlbcli.experiments.runs import Epoch, Predictions, RunFolder, RunSettings, UsualAnswer
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.models.metrics.scores import to_scores


def join_folds(inputs: TaskInputs, settings: RunSettings, folder: RunFolder) -> None:
    folds = [folder.draft.fold(number + 1) for number in range(settings.folds or 0)]
    cards, (classes, _) = [fold.card for fold in folds], inputs.classes_of(settings)
    facts, parts = [], []
    for number, (fold, card) in enumerate(zip(folds, cards, strict=True)):
        ((own,), rows) = card.fold_facts, fold.predictions()
        usual = in_classes(np.array([own.usual.mean, own.usual.median]), card.classes, classes, 0)
        facts.append(replace(own, usual=UsualAnswer(*usual.tolist())))
        logits = in_classes(rows.logits, card.classes, classes, NEVER)
        targets = in_classes(rows.targets, card.classes, classes, 0)
        rows = replace(rows, folds=rows.folds + number, logits=logits, targets=targets)
        parts.append(replace(rows, scores=to_scores(inputs.task.form, logits)))
    card = replace(
        new_card(inputs, settings, facts),
        history=list(map(_mean, zip(*(card.history for card in cards), strict=True))),
        best_epoch=median_low(card.best_epoch for card in cards),
        clips_unseen=max(card.clips_unseen for card in cards),
        device=cards[0].device,
    )
    finish_run(folder, inputs, card, Predictions.joined(parts))


def _mean(epochs: tuple[Epoch, ...]) -> Epoch:
    """Of the folds that have each figure."""
    means: Epoch = {}
    for name in dict.fromkeys(name for epoch in epochs for name in epoch):
        values = [value for epoch in epochs if (value := epoch.get(name)) is not None]
        means[name] = fmean(values) if values else None
    return means
