import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, log_loss

from ral_ray.classifiers.metrics import THRESHOLDS, best_threshold, cross_entropy, f1_scores

cases = st.tuples(st.integers(0, 2**32), st.integers(1, 40), st.integers(2, 8), st.floats(0, 1))


def draw(case):
    seed, texts, labels, density = case
    rng = np.random.default_rng(seed)
    return rng.random((texts, labels)) < density, rng.random((texts, labels), np.float32) ** 4


@given(cases)
def test_f1_equals_scikit_learns(case):
    gold, probabilities = draw(case)
    scores = f1_scores(gold, probabilities > 0.2)
    for average, ours in (("macro", scores.macro_f1), ("micro", scores.micro_f1)):
        assert ours == pytest.approx(f1_score(gold, probabilities > 0.2, average=average, zero_division=0))


@given(cases)
def test_no_threshold_beats_the_chosen_one(case):
    gold, probabilities = draw(case)
    best = max(f1_scores(gold, probabilities >= threshold).macro_f1 for threshold in THRESHOLDS)
    assert f1_scores(gold, probabilities >= best_threshold(gold, probabilities)).macro_f1 == pytest.approx(
        best
    )


def test_threshold_separates_very_small_probabilities():
    gold = np.array([[True, False], [False, True]])
    assert 2e-5 < best_threshold(gold, np.where(gold, 3e-5, 2e-5).astype(np.float32)) <= 3e-5


def test_loss_equals_scikit_learns():
    gold, probabilities = draw((0, 30, 5, 0.3))
    probabilities = probabilities.clip(0.01, 0.99)
    assert cross_entropy(gold, probabilities) == pytest.approx(log_loss(gold.ravel(), probabilities.ravel()))
