import numpy as np
import pytest

from mlbcli.core.gpu_survey import survey
from mlbcli.core.options import Training
from mlbcli.models.tasks import TASKS
from mlbcli.models.training import loop
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.examples import Example
from mlbcli.models.training.loop import Trainer
from tests.support.heads import CLIP_HEADS, STEP_HEADS

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not survey().usable, reason="there is no GPU")]


def examples(per_step):
    generator = np.random.default_rng(0)
    for number in range(64):
        steps = 20 + number % 5
        target = (generator.random((steps, 2) if per_step else 2) < 0.4).astype(np.float32)
        features = generator.normal(size=(steps, 16)).astype(np.float32)
        features[:, :2] += 4 * target
        yield Example(lambda features=features: features, target)


@pytest.mark.parametrize(
    ("task", "head"), [("activity", h) for h in CLIP_HEADS] + [("detect", h) for h in STEP_HEADS]
)
def test_training_on_a_gpu_learns_repeats_and_agrees_with_the_cpu(task, head):
    data = list(examples(task == "detect"))
    first, second, on_cpu = (
        Trainer(Blueprint(TASKS[task], head, 16, 2), Training(epochs=3), device)
        for device in ("cuda", "cuda", "cpu")
    )
    for trainer in (first, second):
        trainer.fit(data[:56], data[56:], lambda _: None, lambda _: None)
    assert first.progress.history[-1]["loss"] < first.progress.history[0]["loss"]
    assert np.array_equal(first.predict(data), second.predict(data))
    on_cpu.model.load_state_dict(first.progress.best_weights)
    assert on_cpu.predict(data) == pytest.approx(first.predict(data), abs=0.02)


@pytest.mark.parametrize("task", ["activity", "detect"])
def test_replayed_steps_follow_the_cpus_as_the_rate_falls(task):
    data, losses = list(examples(task == "detect")), []
    for device in ("cpu", "cuda"):
        options = Training(epochs=4, dropout=0)
        trainer = Trainer(Blueprint(TASKS[task], "sub-events", 16, 2), options, device)
        trainer.fit(data[:56], data[56:], lambda _: None, lambda _: None)
        losses.append([epoch["loss"] for epoch in trainer.progress.history])
    assert trainer.step.recordings
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


@pytest.mark.parametrize("head", ["sub-events", "committee"])
def test_a_resumed_run_has_the_same_dropout_though_it_records_its_graphs_later(head, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    data, checkpoints = list(examples(False)), []
    blueprint, options = Blueprint(TASKS["activity"], head, 16, 2), Training(epochs=3, dropout=0.3)
    unbroken, resumed = (Trainer(blueprint, options, "cuda") for _ in range(2))
    unbroken.fit(data[:56], data[56:], checkpoints.append, lambda _: None)
    resumed.resume(checkpoints[0])
    resumed.fit(data[:56], data[56:], lambda _: None, lambda _: None)
    assert np.array_equal(resumed.predict(data), unbroken.predict(data))
