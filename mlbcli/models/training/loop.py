"""The one training loop. It never sees the test part."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Training
from mlbcli.models.metrics.bootstrap import Floats, Games, point
from mlbcli.models.metrics.scores import score, to_scores
from mlbcli.models.tasks import Form
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.calibration import fit_calibration
from mlbcli.models.training.examples import Batch, Example, Loader
from mlbcli.models.training.recipes import Recipe
from mlbcli.models.training.state import Progress, dump_state, restore_state

CHECKPOINT_EVERY_S = 5.0


@contextmanager
def _repeatable() -> Iterator[None]:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    before = torch.backends.cudnn.deterministic
    torch.backends.cudnn.deterministic = True
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.backends.cudnn.deterministic = before


def _targets(examples: Sequence[Example]) -> Floats:
    return np.vstack([example.target for example in examples]).astype(float)


class Trainer:
    def __init__(
        self, blueprint: Blueprint, options: Training, device: str, loader: Loader | None = None
    ) -> None:
        self.task, self.options = blueprint.task, options
        self.recipe = recipe = Recipe(options, blueprint.spec)
        self.loader = loader or Loader(torch.device(device))
        with _repeatable():
            torch.manual_seed(options.seed)
            self.model = blueprint.build(recipe.dropout(blueprint.width, blueprint.is_pose)).to(
                device
            )
        by_rate = defaultdict(list)
        for parameter in self.model.parameters():
            by_rate[recipe.learning_rate(parameter, 0)].append(parameter)
        self.optimiser = torch.optim.AdamW(
            [{"params": p} for p in by_rate.values()], weight_decay=recipe.weight_decay, fused=True
        )
        self.progress = Progress()

    def resume(self, checkpoint: bytes) -> None:
        self.progress = restore_state(checkpoint, self.model, self.optimiser)

    def fit(
        self,
        training: Sequence[Example],
        validation: Sequence[Example],
        save_checkpoint: Callable[[bytes], None],
        advance: Callable[[float], None],
    ) -> float | None:
        """Leaves the model at its best epoch on `validation`, or at its last, and calibrated.

        Gives the temperature, if it has one.
        """
        progress, saved_at = self.progress, time.monotonic()
        if not progress.history:
            targets = torch.from_numpy(np.vstack([example.target for example in training]))
            gain = self.recipe.regression_gain(len(self.model.feature_mean))
            self.model.start_outputs(targets, torch.tensor([e.hints for e in training]), gain)
            self.model.standardise(map(self.loader.features, training))
            self.model.fit_directly(self._in_order(training))
        for epoch in range(len(progress.history), self.options.epochs):
            with _repeatable():
                losses = self._train_epoch(training, epoch, advance)
            progress.history.append(losses | self._validate(validation))
            latest, best = (self.task.merit(progress.history[n]) for n in (-1, progress.best_epoch))
            if self.recipe.keeps_last_epoch or latest >= best:
                progress.best_epoch = epoch
                weights = self.model.state_dict()
                progress.best_weights = {name: each.cpu().clone() for name, each in weights.items()}
            if time.monotonic() - saved_at >= CHECKPOINT_EVERY_S:
                save_checkpoint(dump_state(self.model, self.optimiser, progress))
                saved_at = time.monotonic()
        self.model.load_state_dict(progress.best_weights)
        return self._calibrate(validation)

    def _calibrate(self, validation: Sequence[Example]) -> float | None:
        if not validation or self.task.form is Form.REGRESSION:
            return None
        logits, targets = torch.tensor(self.predict(validation)), torch.tensor(_targets(validation))
        scale, shifts = fit_calibration(self.task.form, logits, targets)
        self.model.rescale_outputs(scale, shifts)
        return 1 / scale

    def _train_epoch(
        self, examples: Sequence[Example], epoch: int, advance: Callable[[float], None]
    ) -> dict[str, float | None]:
        # Each epoch has its own seed, so that a resumed run equals an unbroken one.
        generator = np.random.default_rng([self.options.seed, epoch])
        torch.manual_seed(int(generator.integers(2**62)))
        for group in self.optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate(group["params"][0], epoch)
        shuffled = [examples[number] for number in generator.permutation(len(examples))]
        self.model.train()
        losses = []
        size = self.recipe.batch_size(len(examples), self.task.per_step)
        for batch in self.loader.batches(shuffled, size):
            objective, loss = self.model.training_losses(batch)
            self.optimiser.zero_grad()
            objective.backward()
            self.optimiser.step()
            losses.append(torch.stack([objective.detach(), loss.detach()]))
            advance(len(batch.mask) / len(examples))
        mean_objective, mean_loss = torch.stack(losses).mean(0).tolist()
        if not math.isfinite(mean_objective + mean_loss):
            raise MlbError(
                f"Training diverged in epoch {epoch + 1}. Try a lower --lr, or another --seed."
            )
        with_hints = {"loss_with_hints": mean_objective} if self.recipe.head.learns_hints else {}
        return {"loss": mean_loss, **with_hints}

    def _validate(self, examples: Sequence[Example]) -> dict[str, float | None]:
        if not examples:
            return {}
        self.model.eval().weigh_members(self._in_order(examples))
        outputs = self.predict(examples)
        targets = _targets(examples)
        games = Games.resampled(np.zeros(len(targets), np.intp))
        name = self.task.metric
        scores = score(self.task.form, to_scores(self.task.form, outputs), targets, games)
        device = self.loader.device
        loss = self.model.loss(torch.tensor(outputs).to(device), torch.tensor(targets).to(device))
        return {"validation_loss": float(loss), f"validation_{name}": point(scores.overall[name])}

    @torch.no_grad()
    def predict(self, examples: Sequence[Example]) -> Floats:
        """Rows x classes: a row for each clip, or for each step of each clip."""
        self.model.eval()
        batches = self._in_order(examples)
        rows = [b.rows(self.model(b.features, b.mask, b.pitchers)) for b in batches]
        return torch.cat(rows).cpu().double().numpy()

    def _in_order(self, examples: Sequence[Example]) -> Iterator[Batch]:
        return self.loader.batches(examples, self.recipe.batch_size(10**6, self.task.per_step))
