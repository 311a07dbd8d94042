from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from small_runs import context, fit, small_corpus, trainer

from ral_ray.classifiers.calibration import expected_f1, f1_thresholds, fit_logistic
from ral_ray.classifiers.kernel import classifier as frozen
from ral_ray.classifiers.kernel.evidence import Centroids, Keywords, Names
from ral_ray.classifiers.kernel.ridge import kernel, solve_ridge
from ral_ray.classifiers.kernel.text_space import TextSpace
from ral_ray.config.classifier import KernelConfig
from ral_ray.features.terms import terms_of

KERNEL = KernelConfig()


@pytest.fixture(scope="module")
def space(corpus):
    return TextSpace.of(context(corpus))


@pytest.fixture(scope="module")
def labelled(space, corpus):
    return space.points("pool", np.arange(50)), corpus.splits["pool"].labels[:50].toarray()


def test_terms_are_stems_and_signs():
    assert terms_of("Baking bread_crumbs? Größere") == ["bakin", "bread", "crumb", "?", "größe"]
    assert terms_of("पानी का रिसाव") == ["पानी", "का", "रिसाव"]
    assert "漏水" in set(terms_of("水泵在运行三小时后开始漏水")) & set(terms_of("管道漏水了"))


def test_points_come_in_the_order_asked(space):
    rows = np.array([599, 3, 520, 3, 0])
    whole, asked = space.points("pool", np.arange(600)), space.points("pool", rows)
    assert np.array_equal(asked.embeddings, whole.embeddings[rows])
    assert (asked.terms != whole.terms[rows]).nnz == 0


def test_the_fit_is_kernel_ridge_regression_and_leaves_each_text_out(labelled):
    points, labels = labelled
    gram, targets, reference = (
        kernel(points, points, KERNEL),
        labels.astype(float),
        KernelRidge(KERNEL.ridge, kernel="precomputed"),
    )
    weights, left_out = solve_ridge(gram, targets, KERNEL.ridge)
    assert weights == pytest.approx(reference.fit(gram, targets).dual_coef_, abs=1e-4)
    assert left_out[:1] == pytest.approx(
        reference.fit(gram[1:, 1:], targets[1:]).predict(gram[:1, 1:]), abs=1e-4
    )


def test_texts_beyond_the_basis_are_left_out_too(labelled):
    points, labels = labelled
    columns, targets = kernel(points, points[:20], KERNEL), labels.astype(float)
    without_last, _ = solve_ridge(columns[:-1], targets[:-1], KERNEL.ridge)
    assert solve_ridge(columns, targets, KERNEL.ridge)[1][-1] == pytest.approx(
        columns[-1] @ without_last, abs=1e-4
    )


def test_centroids_and_keywords_leave_a_texts_own_labels_out(labelled, space):
    points, labels = labelled
    for learn in (
        lambda texts, labels: Keywords.fit(texts, labels, np.ones_like(labels), KERNEL),
        lambda texts, labels: Centroids.fit(texts, labels, Names.fit(space)),
    ):
        expected = learn(points[1:], labels[1:])(points[:1])
        assert expected.any() and learn(points, labels)(points, labels)[:1] == pytest.approx(
            expected, abs=2e-3
        )


def test_the_logistic_fit_equals_scikit_learns_when_it_starts_from_zero():
    rng = np.random.default_rng(0)
    design, importance = rng.normal(size=(500, 3)), rng.uniform(1, 5, 500)
    targets = rng.random(500) < expit(design @ [2, -1, 0])
    reference = LogisticRegression(C=2, fit_intercept=False).fit(design, targets, importance)
    assert fit_logistic(design, targets, importance, np.zeros(3), 0.5) == pytest.approx(
        reference.coef_[0], abs=0.01
    )


@given(st.integers(0, 1000))
def test_no_threshold_has_a_better_expected_f1(seed):
    probabilities = np.random.default_rng(seed).beta(0.2, 1, (80, 3))
    best = np.max([expected_f1(probabilities, probabilities >= row) for row in probabilities], axis=0)
    assert expected_f1(probabilities, probabilities >= f1_thresholds(probabilities, 0)) == pytest.approx(best)


def test_a_label_that_cannot_be_told_is_given_to_no_text():
    probabilities = np.full((100, 1), 0.01)
    assert not (probabilities >= f1_thresholds(probabilities, KERNEL.lowest_threshold)).any()


def test_probabilities_are_calibrated_without_a_validation_set():
    corpus = small_corpus(max_validation=0, max_pool=2000)
    learner, labels, fits = trainer(corpus), corpus.splits["pool"].labels.toarray(), []
    for rows in np.split(np.arange(2000), 5):  # one fit alone is off by about 0.035 through its draw of texts
        learner.fit(rows, labels[rows], np.random.default_rng(0))
        unseen = np.setdiff1d(np.arange(2000), rows)
        fits.append((learner.probabilities(unseen), labels[unseen]))
    probabilities, gold = map(np.concatenate, zip(*fits, strict=True))
    for low, high in [(0, 0.05), (0.05, 0.3), (0.3, 0.7), (0.7, 1)]:
        within = (probabilities > low) & (probabilities <= high)
        assert gold[within].mean() == pytest.approx(probabilities[within].mean(), abs=0.04)


def test_meaningless_label_names_cost_little(corpus):
    nameless = replace(corpus, label_names=[f"class {number}" for number in range(len(corpus.label_keys))])
    named, unnamed = (fit(trainer(source), source, 400).validation_loss for source in (corpus, nameless))
    assert unnamed < 1.1 * named


def test_labels_beyond_the_basis_still_help(corpus):
    few, many = (
        fit(trainer(corpus, kernel={"max_basis": 150}), corpus, count).validation_loss for count in (150, 600)
    )
    assert many < 0.93 * few


@pytest.mark.parametrize("basis", [3000, 41])
def test_predictions_depend_neither_on_earlier_fits_nor_on_what_is_kept(basis, corpus, monkeypatch):
    stepwise, direct = (trainer(corpus, kernel={"max_basis": basis}) for _ in range(2))
    for count in (100, 7, 40, 41, 41, 90):
        fit(stepwise, corpus, count)
    expected = stepwise.probabilities(np.arange(600))
    monkeypatch.setattr(frozen, "MAX_KEPT_BYTES", 0)
    fit(direct, corpus, 90)
    assert np.array_equal(direct.probabilities(np.array([599, 3, 520])), expected[[599, 3, 520]])
