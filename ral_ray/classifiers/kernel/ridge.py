"""Kernel ridge regression on all labels at once."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cholesky, lapack

from ral_ray.classifiers.kernel.text_space import Points
from ral_ray.config.classifier import KernelConfig
from ral_ray.util.arrays import Floats, Labels, Rows


def kernel(texts: Points, basis: Points, settings: KernelConfig) -> Floats:
    embedding, term = basis.cosines(texts)
    rbf = np.exp(settings.rbf_sharpness * (embedding - 1))
    return settings.rbf_weight * rbf + settings.term_weight * term + settings.linear_weight * embedding


def inverse_root(gram: Floats, ridge: float) -> Floats:
    """The lower triangular R for which R.T @ R is the inverse of gram + ridge I."""
    system = np.array(gram, order="F")
    system[np.diag_indices_from(system)] += ridge
    factor = cholesky(system, lower=True, overwrite_a=True, check_finite=False)
    return lapack.get_lapack_funcs("trtri", [factor])(factor, lower=True, overwrite_c=True)[0]


def by_known_texts(known: Labels) -> Iterator[tuple[Rows, Rows]]:
    """Some texts, and the labels that are known for just those. No group lacks texts."""
    groups: dict[bytes, list[int]] = {}
    for label, column in enumerate(known.T):
        groups.setdefault(column.tobytes(), []).append(label)
    for labels in groups.values():
        if len(texts := np.flatnonzero(known[:, labels[0]])):
            yield texts, np.array(labels)


def solve_ridge(
    columns: Floats, targets: Floats, ridge: float, known: Labels | None = None
) -> tuple[Floats, Floats]:
    """The weights, and each text's prediction by a fit to all the others.

    `columns` is the kernel of the texts against the first of them. If those are all, the fit is exact;
    otherwise it is Nyström's approximation.
    """
    count, basis_size = columns.shape
    if known is None or known.all():
        return _solve(columns, columns[:basis_size], targets, ridge)
    weights, left_out = np.zeros((basis_size, targets.shape[1]), columns.dtype), np.zeros_like(targets)
    for texts, labels in by_known_texts(known):
        basis, cells = texts if count == basis_size else np.arange(basis_size), np.ix_(texts, labels)
        own = columns[np.ix_(texts, basis)]
        gram = own if count == basis_size else columns[:basis_size]
        weights[np.ix_(basis, labels)], left_out[cells] = _solve(own, gram, targets[cells], ridge)
    return weights, np.where(known, left_out, columns @ weights)


def _solve(columns: Floats, gram: Floats, targets: Floats, ridge: float) -> tuple[Floats, Floats]:
    if np.array_equal(columns, gram):
        root = inverse_root(columns, ridge)
        weights = root.T @ (root @ targets)
        return weights, targets - weights / np.square(root).sum(0)[:, None]
    whitening = inverse_root(gram, 1e-3)
    features = columns @ whitening.T
    root = inverse_root(features.T @ features, ridge)
    features = features @ root.T
    coefficients = features.T @ targets
    leverage = np.square(features).sum(1, keepdims=True)
    left_out = (features @ coefficients - leverage * targets) / (1 - leverage)
    return whitening.T @ (root.T @ coefficients), left_out
