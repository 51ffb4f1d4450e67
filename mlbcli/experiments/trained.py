"""A finished run, ready to score new features. It needs nothing but the run's folder."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load

from mlbcli.core.devices import resolve_device
from mlbcli.core.errors import MlbError
from mlbcli.experiments.new_runs import NEVER, in_classes
from mlbcli.experiments.runs import WEIGHTS, RunFolder, RunSettings, find_run
from mlbcli.models.heads.permission import allowed_head
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.models.metrics.scores import to_scores
from mlbcli.models.tasks import task_named
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.model import Model


def blueprint_of(settings: RunSettings, classes: int) -> Blueprint:
    task, features = task_named(settings.task), settings.features
    return Blueprint(
        task, settings.head, features.width, classes, features.is_pose, settings.hidden
    )


class TrainedRun:
    """`model` is a PyTorch module that takes stored features and a mask, and gives logits.

    A cross-validation answers with the mean of its folds' logits, and `model` is its first fold's.
    """

    def __init__(
        self,
        folder: RunFolder,
        device: str = "cpu",
        head: str | None = None,
        warn: Callable[[str], None] = warnings.warn,
    ) -> None:
        """`head` must name the run's head, if that is `module:Class`."""
        if folder.problem:
            raise MlbError(folder.problem)
        self.name, self.card = folder.name, folder.card
        self.settings, self.classes = folder.card.settings, folder.card.classes
        self.task, self.device = task_named(self.settings.task), resolve_device(device)
        if self.settings.is_outside:
            raise MlbError(f'"{self.name}" holds another model\'s predictions, and no weights.')
        allowed = replace(self.settings, head=allowed_head(self.name, self.settings.head, head))
        edit = None
        if blueprint_of(allowed, 1).spec.source_digest() != self.settings.head_source:
            edit = f'The source of {allowed.head} has changed since "{self.name}" was trained'
        folds = [folder.fold(number + 1) for number in range(len(self.card.folds))]
        self._models = [(each.card, self._load(each, allowed, edit)) for each in folds or [folder]]
        self.model = self._models[0][1]
        if edit:
            warn(f"{edit}, so its answers may differ.")

    def _load(self, folder: RunFolder, allowed: RunSettings, edit: str | None) -> Model:
        with torch.random.fork_rng(devices=[]):
            model = blueprint_of(allowed, folder.card.learnt_classes).build()
        try:
            model.load_state_dict(load((folder.path / WEIGHTS).read_bytes()))
        except (SafetensorError, RuntimeError) as error:
            if edit:
                raise MlbError(
                    f"{edit}, and its weights no longer fit. Restore the source, or train again."
                ) from error
            raise MlbError(
                f"{folder.path / WEIGHTS} is damaged. Restore it, or train again with --force."
            ) from error
        return model.eval().to(self.device)

    @torch.no_grad()
    def logits(self, features: NDArray[Any]) -> Floats:
        """Rows x classes: one row for the clip, or one for each step in `detect`."""
        features, wanted = np.asarray(features), self.settings.features
        if features.ndim != 2 or not len(features) or features.shape[1] != wanted.width:
            raise MlbError(
                f'The run "{self.name}" takes steps x {wanted.width} features of "{wanted.name}", '
                f"not an array of shape {features.shape}."
            )
        if not np.isfinite(features).all():
            raise MlbError("The features hold NaN or infinity. Give zeros for a missed value.")
        if wanted.is_pose and not self.task.per_step and not features.any():
            raise MlbError("The features show no pitcher: every joint is zeros.")
        self.card.window.check(len(features), wanted)
        logits = []
        for card, model in self._models:
            steps = card.window.cut(features).astype(np.float32)
            batch = torch.from_numpy(steps)[None].to(self.device)
            outputs = model(batch, batch.new_ones(batch.shape[:2], dtype=torch.bool))
            rows = outputs.reshape(-1, card.learnt_classes).cpu().double().numpy()
            logits.append(in_classes(rows, card.classes, self.classes, np.nan))
        # A fold has no say on a class that it never saw.
        mean: Floats = np.ma.masked_invalid(logits).mean(axis=0).filled(NEVER)
        return mean

    def scores(self, features: NDArray[Any]) -> Floats:
        """Each class's probability, or the speed, for one clip. `detect` gives steps x classes."""
        rows = to_scores(self.task.form, self.logits(features))
        return rows if self.task.per_step else rows[0]


def load_run(
    folder: str | os.PathLike[str], device: str = "cpu", head: str | None = None
) -> TrainedRun:
    return TrainedRun(find_run(Path(), os.fspath(folder)), device, head)
