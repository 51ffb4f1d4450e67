import numpy as np
import pytest

from mlbcli.core.names import RecipeName
from mlbcli.core.options import Training
from mlbcli.models.heads.catalogue import HEADS
from mlbcli.models.tasks import TASKS
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.examples import Example
from mlbcli.models.training.loop import Trainer
from mlbcli.models.training.recipes import Recipe


def test_the_papers_rate_falls_to_a_tenth_every_ten_epochs():
    rates = [
        Recipe(Training(recipe=RecipeName.PAPER), HEADS["max"]).learning_rate(None, epoch)
        for epoch in (0, 9, 10, 49)
    ]
    assert rates == pytest.approx([1e-2, 1e-2, 1e-3, 1e-6])


@pytest.mark.parametrize("name", RecipeName)
def test_speed_converges_on_features_far_wider_than_the_dataset(name):
    generator = np.random.default_rng(0)
    causes = generator.normal(size=(500, 1, 20))
    features = (
        causes @ generator.normal(size=(20, 1024)) / 4 + generator.normal(size=(500, 8, 1024))
    ).clip(0)
    speeds = 90 + 5 * causes[:, :, 0] + generator.normal(size=(500, 1))
    examples = [
        Example(lambda clip=clip: clip, speed)
        for clip, speed in zip(np.float32(features), np.float32(speeds), strict=True)
    ]
    trainer = Trainer(
        Blueprint(TASKS["speed"], "sub-events", 1024, 1), Training(recipe=name, epochs=15), "cpu"
    )
    trainer.fit(examples[:350], examples[350:400], lambda _: None, lambda _: None)
    error = np.abs(trainer.predict(examples[400:]) - speeds[400:]).mean()
    assert error < 0.5 * np.abs(speeds[400:] - 90).mean()
