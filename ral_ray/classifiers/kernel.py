"""Kernel ridge regression on all labels at once, fitted to what the label names leave unexplained."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from ral_ray.arrays import Floats
from ral_ray.classifiers.text_space import Points

RIDGE = 0.3
BLOCK_SIZE = 2048


def kernel(texts: Points, basis: Points) -> Floats:
    embedding, term = basis.cosines(texts)
    return 0.6 * np.exp(2 * (embedding - 1)) + 0.4 * term + 0.1 * embedding


def solve_ridge(texts: Points, targets: Floats, basis_size: int) -> Floats:
    """Weights of the first `basis_size` texts. Exact if that is all of them, else Nyström's approximation."""
    basis = texts[:basis_size]
    gram = kernel(basis, basis).astype(np.float64)
    if len(basis) == len(texts):
        system, right = gram + RIDGE * np.eye(len(basis)), targets
    else:
        system, right = RIDGE * gram + 1e-4 * np.eye(len(basis)), np.zeros((len(basis), targets.shape[1]))
        for start in range(0, len(texts), BLOCK_SIZE):
            block = kernel(texts[start : start + BLOCK_SIZE], basis).astype(np.float64)
            system += block.T @ block
            right += block.T @ targets[start : start + BLOCK_SIZE]
    factor = cho_factor(system, overwrite_a=True, check_finite=False)
    return cho_solve(factor, right, check_finite=False).astype(np.float32, order="C")


@dataclass(frozen=True)
class NamePrior:
    """Scores a label by how unusually close a text is to the label's name."""

    names: Points
    mean: Floats
    spread: Floats

    @classmethod
    def fit(cls, names: Points, sample: Points) -> "NamePrior":
        closeness, _ = names.cosines(sample)
        return cls(names, closeness.mean(0), closeness.std(0) + 1e-6)

    def __call__(self, texts: Points) -> Floats:
        closeness, shared_terms = self.names.cosines(texts)
        standardised = (closeness - self.mean) / self.spread
        return 0.2 * expit(2 * (standardised - 3.3)) + 0.05 * np.minimum(2 * shared_terms, 1)
