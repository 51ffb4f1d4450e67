import numpy as np
import pytest
from sklearn import metrics as reference

from mlbcli.models.metrics import events
from mlbcli.models.metrics.bootstrap import Games, interval
from mlbcli.models.metrics.scores import event_scores, score
from mlbcli.models.tasks import Form


def resamples(games):
    """The real rows, then three resamples, as row numbers with repeats."""
    for number, weights in enumerate(games.weights[:4]):
        yield number, np.arange(len(games.of_row)).repeat(weights[games.of_row].astype(int))


@pytest.fixture(params=range(4))
def generator(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_ap_equals_scikit_learns_with_ties_and_resampled_games(generator, decimals):
    targets = (generator.random((900, 4)) < [0.5, 0.1, 0.006, 0]).astype(float)
    targets[0, 2] = 1
    scores = (targets + generator.normal(size=targets.shape)).round(decimals)
    games = Games.resampled(generator.integers(0, 5, 900))
    scored = score(Form.MULTI_LABEL, scores, targets, games)
    for number, rows in resamples(games):
        expected = [
            reference.average_precision_score(truth, column) if truth.any() else np.nan
            for truth, column in zip(targets[rows].T, scores[rows].T, strict=True)
        ]
        assert scored.by_class["ap"][:, number] == pytest.approx(expected, nan_ok=True)
        expected = np.where(np.isnan(expected), scored.by_class["ap"][:, 0], expected)
        assert scored.overall["map"][number] == pytest.approx(np.nanmean(expected))
        frequent = np.array(expected)[targets.sum(axis=0) >= 10]
        assert scored.overall["map_frequent"][number] == pytest.approx(np.nanmean(frequent))


def test_classification_and_regression_equal_scikit_learns(generator):
    true, games = (
        generator.choice(3, 300, p=[0.6, 0.3, 0.1]),
        Games.resampled(generator.integers(0, 4, 300)),
    )
    scores = np.eye(3)[true] + generator.normal(size=(300, 3))
    classes = score(Form.SINGLE_LABEL, scores, np.eye(3)[true], games)
    numbers = score(Form.REGRESSION, scores[:, :1], true[:, None], games)
    assert classes.confusion == reference.confusion_matrix(true, scores.argmax(1)).tolist()
    for number, rows in resamples(games):
        ours = [values[number] for values in (classes.overall | numbers.overall).values()]
        assert ours == pytest.approx(
            [
                reference.accuracy_score(true[rows], scores[rows].argmax(1)),
                reference.balanced_accuracy_score(true[rows], scores[rows].argmax(1)),
                reference.mean_absolute_error(true[rows], scores[rows, 0]),
                reference.root_mean_squared_error(true[rows], scores[rows, 0]),
            ]
        )


def test_intervals_reflect_games_and_not_clips():
    game = np.arange(10).repeat(1000)
    low, high = interval(Games.resampled(game).mean(game % 2))
    assert (low, high) == pytest.approx((0.2, 0.8), abs=0.051)
    assert interval(Games.resampled(np.zeros(5, int)).mean(np.ones(5))) is None


def test_a_rare_class_that_scores_badly_does_not_stretch_the_interval_upwards():
    targets = np.stack([np.arange(1000) % 2, np.arange(1000) == 0], axis=1).astype(float)
    scored = score(
        Form.MULTI_LABEL, targets * [1, 0], targets, Games.resampled(np.arange(1000) // 50)
    )
    assert interval(scored.overall["map"]) == pytest.approx((0.5, 0.5), abs=0.01)


def test_an_event_is_a_peak_and_the_steps_above_half_of_it():
    scores = np.array([0, 0.5, 0.9, 0.6, 0.7, 0.3, 0.35, 0.01, 0, 0.2, 0.15, 0])
    proposed = events.propose(scores, events.step_edges(np.arange(12) + 0.5))
    assert proposed.tolist() == [[1, 5, 0.9], [9, 11, 0.2]]


def test_event_ap_worked_by_hand():
    scores = np.zeros((40, 1))
    scores[2:6], scores[12:14], scores[20:24] = 0.9, 0.8, 0.7
    # Found exactly; a false alarm; found at IoU 0.6; and never found.
    truths = {(0, 0): np.array([[2.0, 6.0], [21.0, 25.0], [30.0, 33.0]])}
    proposals = events.propose_all(scores, np.arange(40) + 0.5, [slice(0, 40)])
    found = event_scores(proposals, truths, 1, Games.resampled(np.zeros(1, int)))
    assert [values[0] for values in found.values()] == pytest.approx([5 / 9, 5 / 9, 1 / 3])


def test_a_true_event_is_found_only_once():
    hits = events.match(np.array([[0, 4, 0.9], [0, 4, 0.8]]), np.array([[0.0, 4.0]]))
    assert hits.tolist() == [[True, False]] * 3
