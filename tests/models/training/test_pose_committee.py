import numpy as np
import pytest

from mlbcli.core.gpu_survey import survey
from mlbcli.core.options import Training
from mlbcli.models.tasks import TASKS
from mlbcli.models.training import loop
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.models.training.examples import Example
from tests.support.people import delivery

ON_A_GPU = pytest.param(
    "cuda",
    marks=[pytest.mark.gpu, pytest.mark.skipif(not survey().usable, reason="there is no GPU")],
)


def examples(count, pitch):
    lifts = np.random.default_rng(0).uniform(10, 20, count)
    clips = [pitch(lift, n % 2, n) for n, lift in enumerate(lifts)]
    return [
        Example(lambda clip=clip: clip, np.eye(2, dtype=np.float32)[n % 2])
        for n, clip in enumerate(clips)
    ]


def slight_tell(lift, label, seed):
    return delivery(lift, 40, elbow_out=6 * label, seed=seed)


def trainer(epochs, device="cpu"):
    blueprint = Blueprint(TASKS["type"], "committee", 54, 2, is_pose=True)
    return loop.Trainer(blueprint, Training(epochs=epochs), device)


def accuracy(trained, data):
    return np.mean(trained.predict(data).argmax(1) == [each.target.argmax() for each in data])


@pytest.mark.parametrize("device", ["cpu", ON_A_GPU])
def test_it_finds_a_slight_tell_and_resumes_to_the_same_answers(device, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    data, checkpoints = examples(140, slight_tell), []
    unbroken, resumed = trainer(2, device), trainer(2, device)
    unbroken.fit(data[:80], data[80:100], checkpoints.append, lambda _: None)
    assert accuracy(unbroken, data[100:]) >= 0.95
    assert unbroken.model.aligned_share > 0.6
    resumed.resume(checkpoints[0])
    resumed.fit(data[:80], data[80:100], lambda _: None, lambda _: None)
    assert np.array_equal(resumed.predict(data), unbroken.predict(data))


def test_a_cue_outside_the_delivery_is_left_to_the_convolutions():
    def late_wave(lift, label, seed):
        clip = delivery(lift, 130, seed=seed)
        clip[100 + seed % 7 : 112, 3 * 7 + 1] -= 0.1 * label
        return clip

    data, trained = examples(120, late_wave), trainer(4)
    trained.fit(data[:64], data[64:84], lambda _: None, lambda _: None)
    assert trained.model.aligned_share < 0.4
    assert accuracy(trained, data[84:]) >= 0.95
