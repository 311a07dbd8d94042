"""Finds the few terms on which a label hangs, by a non-negative lasso for each label.

The kernel weighs all of a text's terms alike, so one telling word in a long text is lost in it. Each lasso
looks only at the terms that correlate best with its label, and works on their Gram matrix, so that many
labels are solved at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ral_ray.classifiers.kernel.ridge import by_known_texts
from ral_ray.classifiers.kernel.term_table import TermTable, by_used_term
from ral_ray.config.classifier import KernelConfig
from ral_ray.util.arrays import Floats, Labels, Rows

FOLDS = 5
SWEEPS = 10  # of coordinate descent
MOST_CELLS = 2**22  # of the dense tables of labels x terms and chosen terms x texts


@dataclass(frozen=True)
class SparseExpert:
    weights: csr_array  # terms x labels: the mean over the folds

    @classmethod
    def fit(
        cls, counts: csr_array, labels: Labels, known: Labels, settings: KernelConfig
    ) -> tuple["SparseExpert", Floats]:
        """The expert, and each text's scores from the fit to the other folds."""
        terms, by_term = by_used_term(counts)
        repeated = np.flatnonzero(np.diff(by_term.indptr) >= 2)
        terms, by_term = terms[repeated], by_term[repeated]
        shape, fold_of = (counts.shape[1], labels.shape[1]), np.arange(len(labels)) % FOLDS
        left_out = np.zeros(labels.shape, np.float32)
        if not len(terms) or not known.any():
            return cls(csr_array(shape, dtype=np.float32)), left_out
        size = min(settings.sparse_terms, len(terms))
        at_once = max(1, MOST_CELLS // max(len(terms), size * len(labels)))
        folds, groups, problems = [], [], []
        for texts, group in by_known_texts(known):
            for fold in range(FOLDS):
                fitted = texts[fold_of[texts] != fold]
                design = by_term[:, fitted]
                for chunk in np.split(group, range(at_once, len(group), at_once)):
                    problems.append(_lasso_problems(design, labels[np.ix_(fitted, chunk)], settings))
                folds.append(np.full(len(group), fold))
                groups.append(group)
        chosen, grams, targets = map(np.concatenate, zip(*problems, strict=True))
        weights = _descend(grams, targets)
        solved, place = np.nonzero(weights)
        weights, chosen = weights[solved, place], chosen[solved, place]
        of_fold, of_label = np.concatenate(folds)[solved], np.concatenate(groups)[solved]
        uses = by_term[chosen].tocoo()
        held = fold_of[uses.col] == of_fold[uses.row]
        entry, text = uses.row[held], uses.col[held]
        np.add.at(left_out, (text, of_label[entry]), weights[entry] * uses.data[held])
        return cls(csr_array((weights / FOLDS, (terms[chosen], of_label)), shape)), left_out

    def __call__(self, counts: csr_array) -> Floats:
        return self._table.sums(counts)

    @cached_property
    def _table(self) -> TermTable:
        return TermTable(self.weights.tocoo())


def _lasso_problems(design: csr_array, labels: Labels, settings: KernelConfig) -> tuple[Rows, Floats, Floats]:
    """For each label: the rows of `design` that it may use, their Gram matrix, and its penalised targets."""
    count, size = max(len(labels), 1), min(settings.sparse_terms, design.shape[0])
    rates, means = labels.sum(0, dtype=np.float32) / count, design.sum(axis=1) / count
    # One more use of every term, in a text without the label, keeps chance hits of rare terms small.
    ridge = np.square(design.data).sum() / design.nnz if design.nnz else 1
    squares = design.power(2).sum(axis=1) - count * means**2 + ridge
    products = (design @ csr_array(labels, dtype=np.float32)).T.toarray("C") - np.outer(count * rates, means)
    chosen = np.argpartition(products / -np.sqrt(squares), size - 1, axis=1)[:, :size]

    columns = design[chosen.ravel()].toarray().reshape(*chosen.shape, len(labels))
    gram = columns @ columns.mT + ridge * np.eye(size, dtype=np.float32)
    gram -= count * means[chosen][:, :, None] * means[chosen][:, None, :]
    # The penalty is in standard errors, so that it asks the same of rare and common labels and terms.
    penalty = settings.sparse_penalty * np.sqrt(squares[chosen] * (rates * (1 - rates))[:, None])
    return chosen, gram, np.take_along_axis(products, chosen, 1) - penalty


def _descend(grams: Floats, targets: Floats) -> Floats:
    """Coordinate descent on all problems at once."""
    grams, weights = grams.transpose(1, 2, 0).copy(), np.zeros(targets.T.shape, np.float32)
    for term in [*range(len(weights))] * SWEEPS:
        step = (targets[:, term] - (grams[term] * weights).sum(0)) / grams[term, term]
        weights[term] = np.maximum(weights[term] + step, 0)
    return weights.T
