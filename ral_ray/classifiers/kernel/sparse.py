"""Finds the few terms on which a label hangs, by a non-negative lasso for each label.

The kernel weighs all of a text's terms alike, so one telling word in a long text is lost in it. Each lasso
looks only at the terms that correlate best with its label, and works on their Gram matrix, so that many
labels are solved at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ral_ray.classifiers.kernel.ridge import by_known_texts
from ral_ray.config.classifier import KernelConfig
from ral_ray.util.arrays import Floats, Labels, Rows

FOLDS = 5
SWEEPS = 10  # of coordinate descent
LABELS_AT_ONCE = 128  # bounds the dense tables of labels x terms and terms x terms


@dataclass(frozen=True)
class SparseExpert:
    weights: csr_array  # terms x labels: the mean over the folds

    @classmethod
    def fit(
        cls, counts: csr_array, labels: Labels, known: Labels, settings: KernelConfig
    ) -> tuple["SparseExpert", Floats]:
        """The expert, and each text's scores from the fit to the other folds."""
        terms = np.flatnonzero(np.bincount(counts.indices) >= 2)
        design, fold_of = counts[:, terms], np.arange(len(labels)) % FOLDS
        mean = csr_array((len(terms), labels.shape[1]), dtype=np.float32)
        left_out = np.zeros(labels.shape, np.float32)
        for texts, group in by_known_texts(known) if len(terms) else []:
            for fold in range(FOLDS):
                fitted, held = texts[fold_of[texts] != fold], fold_of == fold
                for chunk in np.split(group, range(LABELS_AT_ONCE, len(group), LABELS_AT_ONCE)):
                    chosen, found = _lasso(design[fitted], labels[np.ix_(fitted, chunk)], settings)
                    cells = chosen.ravel(), np.repeat(chunk, chosen.shape[1])
                    weights = csr_array((found.ravel(), cells), mean.shape)
                    left_out[held] += (design[held] @ weights).toarray()
                    mean += weights / FOLDS
        entries = mean.tocoo()
        shape = counts.shape[1], labels.shape[1]
        return cls(csr_array((entries.data, (terms[entries.row], entries.col)), shape)), left_out

    def __call__(self, counts: csr_array) -> Floats:
        return (counts @ self.weights).toarray()


def _lasso(design: csr_array, labels: Labels, settings: KernelConfig) -> tuple[Rows, Floats]:
    """For each label, the columns that it may use and their weights."""
    count, size = max(len(labels), 1), min(settings.sparse_terms, design.shape[1])
    rates, means = labels.sum(0, dtype=np.float32) / count, design.sum(axis=0) / count
    # One more use of every term, in a text without the label, keeps chance hits of rare terms small.
    ridge = np.square(design.data).sum() / design.nnz if design.nnz else 1
    squares = design.power(2).sum(axis=0) - count * means**2 + ridge
    products = (csr_array(labels.T, dtype=np.float32) @ design).toarray() - count * np.outer(rates, means)
    chosen = np.argpartition(-products / np.sqrt(squares), size - 1, axis=1)[:, :size]

    used, place = np.unique(chosen, return_inverse=True)
    columns = design[:, used]
    gram = (columns.T @ columns).toarray()[place[:, :, None], place[:, None, :]]
    gram += ridge * np.eye(size) - count * means[chosen][:, :, None] * means[chosen][:, None, :]
    # The penalty is in standard errors, so that it asks the same of rare and common labels and terms.
    penalty = settings.sparse_penalty * np.sqrt(squares[chosen] * (rates * (1 - rates))[:, None])
    targets, weights = np.take_along_axis(products, chosen, 1) - penalty, np.zeros(chosen.shape, np.float32)
    for term in [*range(size)] * SWEEPS:
        step = (targets[:, term] - np.vecdot(gram[:, term], weights)) / gram[:, term, term]
        weights[:, term] = np.maximum(weights[:, term] + step, 0)
    return chosen, weights
