"""Fits probabilities, and finds the thresholds at which calibrated ones give the best F1."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ral_ray.util.arrays import Floats, Labels

PULL_TO_START = 0.5
# A label that cannot be told yet would gain a trace of F1 from being given to every text.
LOWEST_THRESHOLD = 0.04


def label_scales(sample_scores: Floats) -> Floats:
    """Divisors that bring the scores of rare and common labels to one scale."""
    positive = np.maximum(sample_scores, 0)
    return 3 * ((positive * positive * positive).mean(0) + 1e-9) ** (1 / 6)


def fit_logistic(design: Floats, targets: Labels, importance: Floats, start: Floats) -> Floats:
    """Logistic regression whose penalty pulls towards `start`, where scikit-learn's pulls towards zero."""
    design = design.astype(np.float64)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits, shift = design @ weights, weights - start
        loss = importance @ (np.logaddexp(0, logits) - targets * logits) + PULL_TO_START / 2 * shift @ shift
        return float(loss), design.T @ (importance * (expit(logits) - targets)) + PULL_TO_START * shift

    def curvature(weights: Floats) -> Floats:
        chances = expit(design @ weights)
        return (design.T * (importance * chances * (1 - chances))) @ design + PULL_TO_START * np.eye(
            len(start)
        )

    options = {"gtol": 0.05, "initial_trust_radius": 3}
    fitted = minimize(
        loss_and_gradient, start, method="trust-exact", jac=True, hess=curvature, options=options
    )
    return fitted.x.astype(np.float32)


def expected_f1(probabilities: Floats, thresholds: Floats) -> Floats:
    """Of each label, if the probabilities are calibrated."""
    predicted = probabilities >= thresholds
    sizes = predicted.sum(0) + probabilities.sum(0)
    return 2 * (probabilities * predicted).sum(0) / np.maximum(sizes, 1e-12)


def f1_thresholds(probabilities: Floats) -> Floats:
    """A prediction raises a label's expected F1 just if its probability exceeds half of that F1."""
    thresholds = np.zeros(probabilities.shape[1], np.float32)
    for _ in range(8):  # each step is Newton's, from below
        thresholds = (expected_f1(probabilities, thresholds) / 2).astype(np.float32)
    return np.maximum(thresholds, LOWEST_THRESHOLD)
