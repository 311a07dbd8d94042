"""What the kernel is still unsure of among a few hundred candidates, as some of them are taken.

Read as a Gaussian process, kernel ridge regression has a covariance between any two predictions. It does not
depend on the labels, so the effect of taking a text is known before anybody has labelled it.
"""

import numpy as np
from scipy.linalg.blas import sger

from ral_ray.classifiers.kernel.ridge import RIDGE, inverse_root, kernel
from ral_ray.classifiers.kernel.text_space import TextSpace
from ral_ray.util.arrays import Floats, Rows

SHORTLISTED = 600
MOST_LABELLED = 2000  # the cost is cubic in their number, so only the latest count


class Shortlist:
    def __init__(self, space: TextSpace, labelled: Rows, rows: Rows, references: Rows) -> None:
        self.rows, self.taken = rows, np.zeros(len(rows), bool)
        texts = space.points("pool", np.concatenate([rows, references]))
        covariance = kernel(texts[: len(rows)], texts)
        if len(labelled):
            known = space.points("pool", labelled[-MOST_LABELLED:])
            explained = kernel(texts, known) @ inverse_root(kernel(known, known)).T
            covariance -= explained[: len(rows)] @ explained.T
        # What a text teaches about itself is of no use for other texts.
        covariance[:, len(rows) :][rows[:, None] == references] = 0
        self._covariance = covariance

    @property
    def variance(self) -> Floats:
        return np.maximum(self._covariance.diagonal(), 1e-6)

    def variance_removed(self, stakes: Floats, which: slice | int = slice(None)) -> Floats:
        """By labelling each text, summed over the references with these weights."""
        removed = np.square(self._covariance[which, len(self.rows) :]) @ stakes
        return (removed.T / (self.variance[which] + RIDGE)).T

    def take_best(self, scores: Floats) -> None:
        self.take(int(np.where(self.taken, -np.inf, scores).argmax()))

    def take(self, position: int) -> None:
        self.taken[position] = True
        row = self._covariance[position].copy()
        scale = -1 / (self.variance[position] + RIDGE)
        self._covariance = sger(scale, row, row[: len(self.rows)], a=self._covariance.T, overwrite_a=True).T


def shortlist_size(count: int) -> int:
    return max(SHORTLISTED, 2 * count)
