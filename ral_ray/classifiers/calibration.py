"""Fits probabilities, and finds the thresholds at which calibrated ones give the best F1."""

import numpy as np
import scipy  # loads `optimize` when it is first used, which most of a sweep's processes never do
from scipy.special import expit

from ral_ray.util.arrays import Floats, Labels, Rows


def with_left_out(sample: Floats, rows: Rows, left_out: Floats) -> Floats:
    """The values of the pool's first rows, each labelled one as if it had not been labelled."""
    sample, in_sample = sample.copy(), rows < len(sample)
    sample[rows[in_sample]] = left_out[in_sample]
    return sample


def label_scales(sample_scores: Floats) -> Floats:
    """Divisors that bring the scores of rare and common labels to one scale."""
    positive = np.maximum(sample_scores, 0)
    return 3 * ((positive * positive * positive).mean(0) + 1e-9) ** (1 / 6)


def fit_logistic(
    design: Floats,
    targets: Labels,
    importance: Floats,
    start: Floats,
    penalty: float,
    offsets: Floats | float = 0,
) -> Floats:
    """Logistic regression whose penalty pulls towards `start`, where scikit-learn's pulls towards zero."""
    design = design.astype(np.float64)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits, shift = offsets + design @ weights, weights - start
        loss = importance @ (np.logaddexp(0, logits) - targets * logits) + penalty / 2 * shift @ shift
        return float(loss), design.T @ (importance * (expit(logits) - targets)) + penalty * shift

    def curvature(weights: Floats) -> Floats:
        chances = expit(offsets + design @ weights)
        return (design.T * (importance * chances * (1 - chances))) @ design + penalty * np.eye(len(start))

    options = {"gtol": 0.05, "initial_trust_radius": 3}
    fitted = scipy.optimize.minimize(
        loss_and_gradient, start, method="trust-exact", jac=True, hess=curvature, options=options
    )
    return fitted.x.astype(np.float32)


def label_biases(log_odds: Floats, labels: Labels, known: Labels, variance: float) -> tuple[Floats, Floats]:
    """Each label's likeliest shift in log-odds under a normal prior, and that with each text left out."""
    biases = np.zeros(labels.shape[1], np.float32)
    for _ in range(8):
        chances = expit(log_odds + biases)
        errors, curvatures = known * (labels - chances), known * chances * (1 - chances)
        curvature = curvatures.sum(0) + 1 / variance
        biases += np.clip((errors.sum(0) - biases / variance) / curvature, -1, 1)
    return biases, biases - errors / (curvature - curvatures)


def as_shares(probabilities: Floats) -> Floats:
    """Scaled to sum to one for each text."""
    floored = np.maximum(probabilities, 1e-30)
    return floored / floored.sum(1, keepdims=True)


def expected_f1(probabilities: Floats, predicted: Labels) -> Floats:
    """Of each label, if the probabilities are calibrated."""
    sizes = predicted.sum(0) + probabilities.sum(0)
    return 2 * (probabilities * predicted).sum(0) / np.maximum(sizes, 1e-12)


def f1_thresholds(probabilities: Floats, lowest: float) -> Floats:
    """A prediction raises a label's expected F1 just if its probability exceeds half of that F1."""
    thresholds = np.zeros(probabilities.shape[1], np.float32)
    for _ in range(8):  # each step is Newton's, from below
        thresholds = (expected_f1(probabilities, probabilities >= thresholds) / 2).astype(np.float32)
    # A label that cannot be told yet would gain a trace of F1 from being given to every text.
    return np.maximum(thresholds, lowest)
