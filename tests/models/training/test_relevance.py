import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn import functional

from mlbcli.models.training.relevance import LENGTH, fit_linear


def planted(clips, steps, seed):
    """Three classes, told apart at one step alone."""
    generator = torch.Generator().manual_seed(seed)
    labels, values = torch.arange(clips) % 3, torch.randn(clips, steps, 20, generator=generator)
    values[:, steps // 3, :3] += 2.5 * functional.one_hot(labels)
    return values, labels


def fitted(values, labels):
    return fit_linear(values, 3, lambda logits: functional.cross_entropy(logits, labels))


def test_with_one_step_it_is_scikit_learns_logistic_regression():
    values, labels = planted(90, 1, seed=0)
    weights, biases, _ = fitted(values, labels)
    centred = (values - values.mean(0)).flatten(1).numpy()
    scaled = centred * LENGTH / np.sqrt(np.square(centred).sum(1).mean())
    scaled = np.column_stack([scaled, np.ones(90)])
    wanted = LogisticRegression(fit_intercept=False, tol=1e-8).fit(scaled, labels)
    ours = functional.linear(values.flatten(1), weights, biases).softmax(1)
    assert ours.numpy() == pytest.approx(wanted.predict_proba(scaled), abs=0.01)


def test_it_finds_the_step_that_matters_and_beats_a_fit_to_all_steps():
    (values, labels), (unseen, answers) = planted(90, 60, seed=0), planted(600, 60, seed=1)
    weights, biases, relevance = fitted(values, labels)
    assert relevance.argmax() == 20
    assert relevance.median() < 0.01
    right = functional.linear(unseen.flatten(1), weights, biases).argmax(1) == answers
    plain = LogisticRegression().fit(values.flatten(1), labels).score(unseen.flatten(1), answers)
    assert right.float().mean() > 0.8 > plain + 0.1
