"""A finished run, ready to score new features. It needs nothing but the run's folder."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load

from mlbcli.annotations.groups import find_name
from mlbcli.core.devices import resolve_device
from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_FPS, MIN_FPS
from mlbcli.core.progress import listed
from mlbcli.experiments.new_runs import NEVER, in_classes
from mlbcli.experiments.pose_features import PoseFeatures
from mlbcli.experiments.runs import WEIGHTS, RunCard, RunFolder, find_run
from mlbcli.models.heads.permission import allowed_head
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.models.metrics.scores import to_scores
from mlbcli.models.tasks import task_named
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.model import Model


def blueprint_of(card: RunCard) -> Blueprint:
    settings, features = card.settings, card.settings.features
    return Blueprint(
        task_named(settings.task),
        settings.head,
        features.width,
        card.learnt_classes,
        features.is_pose,
        settings.hidden,
        card.fps,
        len(card.pitchers),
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
        # A run of 0.2 knows its rate only if mlb computed its skeletons.
        features, self._warn = self.settings.features, cache(warn)
        self.fps = self.card.fps or (features.fps if features.is_pose else None)
        self.pitchers = self.card.pitchers
        allowed = allowed_head(self.name, self.settings.head, head)
        edit = None
        if (
            replace(blueprint_of(self.card), head=allowed).spec.source_digest()
            != self.settings.head_source
        ):
            edit = f'The source of {allowed} has changed since "{self.name}" was trained'
        folds = [folder.fold(number + 1) for number in range(len(self.card.folds))]
        self._models = [(each.card, self._load(each, allowed, edit)) for each in folds or [folder]]
        self.model = self._models[0][1]
        if edit:
            warn(f"{edit}, so its answers may differ.")

    def _load(self, folder: RunFolder, allowed: str, edit: str | None) -> Model:
        with torch.random.fork_rng(devices=[]):
            model = replace(blueprint_of(folder.card), head=allowed).build()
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
    def logits(
        self, features: NDArray[Any], fps: float | None = None, pitcher: str | None = None
    ) -> Floats:
        """Rows x classes: one row for the clip, or one for each step in `detect`."""
        if isinstance(features, PoseFeatures) and self.card.fps:
            fps, pitcher = features.fps if fps is None else fps, pitcher or features.pitcher
            if fps is None:
                raise MlbError("These are only some of a clip's frames, so give their fps.")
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
        fps, pitcher = self._rate(fps), self._known_as(pitcher)
        logits = [self._of_fold(*each, features, fps, pitcher) for each in self._models]
        # A fold has no say on a class that it never saw.
        mean: Floats = np.ma.masked_invalid(logits).mean(axis=0).filled(NEVER)
        return mean

    def _of_fold(
        self,
        card: RunCard,
        model: Model,
        features: NDArray[Any],
        fps: float | None,
        pitcher: str | None,
    ) -> Floats:
        window = replace(card.window, fps=card.fps or self.fps)
        steps = window.skeletons(features.astype(np.float32), fps)
        if window.until and not len(steps):
            raise MlbError(
                f'"{self.name}" sees a pitch up to {window.until.phrase}, which was not found.'
            )
        window.check(len(steps), self.settings.features)
        batch = torch.from_numpy(window.cut(steps))[None].to(self.device)
        mask = batch.new_ones(batch.shape[:2], dtype=torch.bool)
        number = card.pitchers.index(pitcher) + 1 if pitcher in card.pitchers else 0
        outputs = model(batch, mask, torch.tensor([number], device=self.device))
        rows = outputs.reshape(-1, card.learnt_classes).cpu().double().numpy()
        if self.task.per_step and len(rows) != len(features):
            given, places = np.arange(len(features)), window.places(len(features), fps)
            rows = np.column_stack([np.interp(given, places, column) for column in rows.T])
        return in_classes(rows, card.classes, self.classes, np.nan)

    def _rate(self, fps: float | None) -> float | None:
        """That of the given skeletons, if this run can bring them to its own."""
        if fps is None:
            if self.card.fps:
                self._warn(
                    f'"{self.name}" takes these skeletons to be at its own {self.fps:g} fps. '
                    "If they are not, give their fps."
                )
            return self.fps
        if not self.settings.features.is_pose:
            raise MlbError(f'"{self.name}" is no run on skeletons, so it takes no fps.')
        if not isinstance(fps, Real) or not MIN_FPS <= float(fps) <= MAX_FPS:
            raise MlbError(f"fps is {fps!r}; expected frames a second, {MIN_FPS} to {MAX_FPS}.")
        if not self.fps:
            self._warn(
                f'"{self.name}" does not record its frame rate, so it takes skeletons as they are, '
                "and is wrong at any other rate than it learnt. Train it again with --force."
            )
        return fps

    def _known_as(self, pitcher: str | None) -> str | None:
        known = find_name(str(pitcher), self.pitchers) if pitcher else None
        if self.pitchers and not known:
            who = f'does not know "{pitcher}"' if pitcher else "was not told the pitcher"
            self._warn(
                f'"{self.name}" {who}, so it uses the common delivery, which is less accurate. '
                f"It knows: {listed(self.pitchers)}."
            )
        return known

    def scores(
        self, features: NDArray[Any], fps: float | None = None, pitcher: str | None = None
    ) -> Floats:
        """Each class's probability, or the speed, for one clip. `detect` gives steps x classes.

        `fps` and `pitcher` describe skeletons. Those from `Workspace.features` carry both.
        """
        rows = to_scores(self.task.form, self.logits(features, fps, pitcher))
        return rows if self.task.per_step else rows[0]


def load_run(
    folder: str | os.PathLike[str], device: str = "cpu", head: str | None = None
) -> TrainedRun:
    return TrainedRun(find_run(Path(), os.fspath(folder)), device, head)
