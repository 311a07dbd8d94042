"""Kernel ridge regression on all labels at once."""

import numpy as np
from scipy.linalg import cholesky, lapack

from ral_ray.classifiers.kernel.text_space import Points
from ral_ray.config.classifier import KernelConfig
from ral_ray.util.arrays import Floats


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


def solve_ridge(columns: Floats, targets: Floats, ridge: float) -> tuple[Floats, Floats]:
    """The weights, and each text's prediction by a fit to all the others.

    `columns` is the kernel of the texts against the first of them. If those are all, the fit is exact;
    otherwise it is Nyström's approximation.
    """
    count, basis_size = columns.shape
    if count == basis_size:
        root = inverse_root(columns, ridge)
        weights = root.T @ (root @ targets)
        return weights, targets - weights / np.square(root).sum(0)[:, None]
    whitening = inverse_root(columns[:basis_size], 1e-3)
    features = columns @ whitening.T
    root = inverse_root(features.T @ features, ridge)
    features = features @ root.T
    coefficients = features.T @ targets
    leverage = np.square(features).sum(1, keepdims=True)
    left_out = (features @ coefficients - leverage * targets) / (1 - leverage)
    return whitening.T @ (root.T @ coefficients), left_out
