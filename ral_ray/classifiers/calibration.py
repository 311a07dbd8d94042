"""Turns raw scores into probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ral_ray.arrays import Floats, Labels

BINS = 1024


def label_scales(sample_scores: Floats) -> Floats:
    """Divisors that bring the scores of rare and common labels to where one threshold suits both."""
    positive = np.maximum(sample_scores, 0)
    return ((positive * positive * positive).mean(0) + 1e-9) ** (1 / 6)


def fit_sigmoid(scores: Floats, gold: Labels) -> Floats:
    """Platt's slope and offset, shared by all labels. The slope is positive, so no order changes."""
    totals, edges = np.histogram(scores, BINS)
    hits = np.histogram(scores[gold], edges)[0]
    positives, negatives = hits.sum(), totals.sum() - hits.sum()
    # Platt's soft targets keep the fit finite when the scores separate the classes.
    targets = hits * (positives + 1) / (positives + 2) + (totals - hits) / (negatives + 2)
    design = np.column_stack([(edges[:-1] + edges[1:]) / 2, np.ones(BINS)])

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        logits = design @ parameters
        loss = totals @ np.logaddexp(0, logits) - targets @ logits
        return loss, design.T @ (totals * expit(logits) - targets)

    start = [1.0, np.log((positives + 1) / (negatives + 1))]
    return minimize(loss_and_gradient, start, jac=True, bounds=[(0.1, None), (None, None)]).x.astype(
        np.float32
    )
