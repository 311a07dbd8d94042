import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score, precision_recall_fscore_support

from ral_ray.exported.evaluation import evaluate


def population(size, rates, rng):
    gold = rng.random((size, len(rates))) < rates
    return gold, np.where(gold, rng.random(gold.shape) < 0.6, rng.random(gold.shape) < rates / 4)


def test_the_figures_are_those_of_scikit_learn_and_scipy():
    gold, predicted = population(200, np.array([0.3, 0.1]), np.random.default_rng(0))
    found = evaluate("ab", gold, predicted)
    for scores, *expected in zip(
        found.labels.values(), *precision_recall_fscore_support(gold, predicted), strict=True
    ):
        own = [scores.precision.value, scores.recall.value, scores.f1.value, scores.examples]
        assert own == pytest.approx(expected)
    assert found.macro_f1.value == pytest.approx(f1_score(gold, predicted, average="macro"))
    assert found.micro.f1.value == pytest.approx(f1_score(gold, predicted, average="micro"))
    exact = binomtest((gold & predicted)[:, 0].sum(), gold[:, 0].sum()).proportion_ci()
    assert (found.labels["a"].recall.low, found.labels["a"].recall.high) == pytest.approx(tuple(exact))


def test_a_label_that_never_occurs_is_unknown_and_not_bad():
    both = np.array([[True, False]] * 50)
    found = evaluate("ab", both, both)
    assert (str(found.labels["b"].f1), found.labels["b"].f1.high) == ("-", 1)
    assert found.macro_f1.low < 0.5 < found.macro_f1.value == 1


def with_twins(size, rng):
    """Each label stands four times, so a text's errors come together."""
    return tuple(np.tile(table, 4) for table in population(size, np.array([0.5, 0.4]), rng))


def one_label_each(size, rng):
    gold = rng.integers(3, size=size)
    predicted = np.where(rng.random(size) < 0.7, gold, (gold + 1) % 3)
    return np.eye(3, dtype=bool)[gold], np.eye(3, dtype=bool)[predicted]


POPULATIONS = {
    "common": lambda size, rng: population(size, np.array([0.4, 0.2, 0.1]), rng),
    "rare": lambda size, rng: population(size, np.array([0.02, 0.01, 0.005]), rng),
    "twins": with_twins,
    "one label each": one_label_each,
}


@pytest.mark.parametrize("draw", POPULATIONS.values(), ids=POPULATIONS)
def test_the_intervals_hold(draw):
    rng = np.random.default_rng(1)
    gold, predicted = draw(400_000, rng)
    keys = "abcdefgh"[: gold.shape[1]]
    truth, held = evaluate(keys, gold, predicted), []
    for _ in range(200):
        found = evaluate(keys, *draw(150, rng))
        pairs = [(found.macro_f1, truth.macro_f1), (found.micro.f1, truth.micro.f1)]
        pairs += [(found.micro.recall, truth.micro.recall), (found.labels["b"].f1, truth.labels["b"].f1)]
        held.append([interval.low <= true.value <= interval.high for interval, true in pairs])
    assert np.mean(held, 0).min() >= 0.92
