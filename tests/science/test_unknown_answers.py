import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_runs import FINETUNE, trainer

from ral_ray.classifiers.kernel.ridge import solve_ridge

ROWS, UNSEEN = np.arange(300), np.arange(300, 600)


def added_late(corpus):
    """The commonest label, as if it had been added after 220 answers."""
    labels = corpus.splits["pool"].labels.toarray()
    label, known = labels.sum(0).argmax(), np.ones_like(labels[ROWS])
    known[:220, label] = False
    return labels, label, known


@given(st.integers(0, 999), st.sampled_from([12, 7]))
def test_the_ridge_of_each_label_is_fitted_to_the_texts_that_are_known_for_it(seed, basis):
    rng = np.random.default_rng(seed)
    points, targets, known = rng.normal(size=(12, 7)), rng.random((12, 4)), rng.random((12, 4)) < rng.random()
    points[:7] += 8 * np.eye(7)  # so that seven texts span all
    gram = points @ points.T
    _, left_out = solve_ridge(gram[:, :basis], targets, 0.5, known)
    for text, label in np.ndindex(known.shape):
        others = np.flatnonzero(known[:, label] & (np.arange(12) != text))
        system = gram[np.ix_(others, others)] + 0.5 * np.eye(len(others))
        expected = gram[text, others] @ np.linalg.solve(system, targets[others, label])
        assert left_out[text, label] == pytest.approx(expected, abs=0.02)


def test_answers_from_before_a_label_was_added_do_not_count_against_it(corpus):
    labels, label, known = added_late(corpus)

    def mean_score_of_examples(**gaps):
        learner = trainer(corpus)
        learner.fit(ROWS, labels[ROWS] & known, np.random.default_rng(0), **gaps)
        restored = trainer(corpus)
        restored.restore(learner.state())
        assert np.array_equal(restored.probabilities(UNSEEN), learner.probabilities(UNSEEN))
        return learner.probabilities(UNSEEN)[labels[UNSEEN, label], label].mean()

    assert mean_score_of_examples(known=known) > mean_score_of_examples() + 0.2


def test_fine_tuning_learns_nothing_from_unknown_answers(corpus):
    labels, label, known = added_late(corpus)
    known[:, label] = False
    scores = []
    for gaps in ({}, {"known": known[:100]}):
        learner = trainer(corpus, **FINETUNE | {"epochs": 4})
        learner.fit(ROWS[:100], (labels[ROWS] & known)[:100], np.random.default_rng(0), **gaps)
        scores.append(learner.probabilities(UNSEEN)[:, label].mean())
    assert scores[0] < 0.15 and scores[1] > 0.3


def test_a_label_that_is_known_for_no_text_does_not_stop_the_fit(corpus):
    labels, label, known = added_late(corpus)
    known[:, label] = False
    learner = trainer(corpus)
    assert np.isfinite(learner.fit(ROWS, labels[ROWS], np.random.default_rng(0), known=known).validation_loss)
    assert np.isfinite(learner.model().left_out).all()
