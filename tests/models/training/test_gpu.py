import numpy as np
import pytest

from mlbcli.core.gpu_survey import survey
from mlbcli.core.options import Training
from mlbcli.models.tasks import TASKS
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
