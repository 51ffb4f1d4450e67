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
from mlbcli.models.training.examples import Batch, Example, Loader
from mlbcli.models.training.recipes import Recipe
from mlbcli.models.training.state import Progress, dump_state, restore_state

CHECKPOINT_EVERY_S = 5.0
# The metric that picks the epoch to keep, and the sign that makes it better when larger.
_CRITERIA = {
    Form.MULTI_LABEL: ("map", 1),
    Form.SINGLE_LABEL: ("accuracy", 1),
    Form.REGRESSION: ("mae", -1),
}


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


class Trainer:
    def __init__(self, blueprint: Blueprint, options: Training, device: str) -> None:
        self.task, self.options = blueprint.task, options
        self.recipe = recipe = Recipe(options, blueprint.spec)
        self.loader = Loader(torch.device(device))
        with _repeatable():
            torch.manual_seed(options.seed)
            self.model = blueprint.build(recipe.dropout(blueprint.width)).to(device)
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
    ) -> None:
        """Leaves the model at its best epoch on `validation`, or at its last."""
        progress, saved_at = self.progress, time.monotonic()
        if not progress.history:
            targets = torch.from_numpy(np.vstack([example.target for example in training]))
            gain = self.recipe.regression_gain(len(self.model.feature_mean))
            self.model.start_outputs(targets, torch.tensor([e.hints for e in training]), gain)
            self.model.standardise(map(self.loader.features, training))
            self.model.fit_directly(self._in_order(training))
        for epoch in range(len(progress.history), self.options.epochs):
            with _repeatable():
                loss = self._train_epoch(training, epoch, advance)
            progress.history.append({"loss": loss, **self._validate(validation)})
            latest, best = (self._merit(progress.history[n]) for n in (-1, progress.best_epoch))
            if self.recipe.keeps_last_epoch or latest >= best:
                progress.best_epoch = epoch
                weights = self.model.state_dict()
                progress.best_weights = {name: each.cpu().clone() for name, each in weights.items()}
            if time.monotonic() - saved_at >= CHECKPOINT_EVERY_S:
                save_checkpoint(dump_state(self.model, self.optimiser, progress))
                saved_at = time.monotonic()
        self.model.load_state_dict(progress.best_weights)

    def _train_epoch(
        self, examples: Sequence[Example], epoch: int, advance: Callable[[float], None]
    ) -> float:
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
            loss = self.model.training_loss(batch)
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            losses.append(loss.detach())
            advance(len(batch.mask) / len(examples))
        if not math.isfinite(mean_loss := float(torch.stack(losses).mean())):
            raise MlbError(
                f"Training diverged in epoch {epoch + 1}. Try another --recipe or --seed."
            )
        return mean_loss

    def _validate(self, examples: Sequence[Example]) -> dict[str, float | None]:
        if not examples:
            return {}
        self.model.eval().calibrate(self._in_order(examples))
        outputs = self.predict(examples)
        targets = np.vstack([example.target for example in examples]).astype(float)
        games = Games.resampled(np.zeros(len(targets), np.intp))
        name, _ = _CRITERIA[self.task.form]
        scores = score(self.task.form, to_scores(self.task.form, outputs), targets, games)
        device = self.loader.device
        loss = self.model.loss(torch.tensor(outputs).to(device), torch.tensor(targets).to(device))
        return {"validation_loss": float(loss), f"validation_{name}": point(scores.overall[name])}

    def _merit(self, entry: dict[str, float | None]) -> tuple[float, float]:
        name, sign = _CRITERIA[self.task.form]
        return sign * (entry.get(f"validation_{name}") or 0), -(entry.get("validation_loss") or 0)

    @torch.no_grad()
    def predict(self, examples: Sequence[Example]) -> Floats:
        """Rows x classes: a row for each clip, or for each step of each clip."""
        self.model.eval()
        rows = [b.rows(self.model(b.features, b.mask)) for b in self._in_order(examples)]
        return torch.cat(rows).cpu().double().numpy()

    def _in_order(self, examples: Sequence[Example]) -> Iterator[Batch]:
        return self.loader.batches(examples, self.recipe.batch_size(10**6, self.task.per_step))
