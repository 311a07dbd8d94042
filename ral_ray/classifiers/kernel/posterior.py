"""Samples of the kernel's scores, with the ridge regression read as a Gaussian process."""

import numpy as np
from scipy.special import ndtri

from ral_ray.classifiers.kernel.ridge import inverse_root, kernel
from ral_ray.classifiers.kernel.text_space import Points
from ral_ray.config.classifier import KernelConfig
from ral_ray.util.arrays import Floats

TEXTS_AT_ONCE = 512


def posterior_spread(texts: Points, basis: Points, weights: Floats, settings: KernelConfig) -> Floats:
    """Texts x 1: the standard deviation of a text's scores.

    The regression fixes only the ratio of noise to signal. The amplitude is the likeliest one for all
    labels together: one for each would make the model surest of the labels that it has seen least.
    """
    gram = kernel(basis, basis, settings)
    amplitude = (weights * (gram @ weights + settings.ridge * weights)).mean()
    root, variance = inverse_root(gram, settings.ridge), []
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        chunk = texts[start : start + TEXTS_AT_ONCE]
        explained = np.square(kernel(chunk, basis, settings) @ root.T).sum(1)
        variance.append(kernel(chunk, chunk, settings).diagonal() - explained)
    return np.sqrt(np.maximum(amplitude * np.concatenate(variance), 0))[:, None]


def normal_draws(count: int, labels: int, rng: np.random.Generator) -> Floats:
    """Draws x labels. They are stratified and serve all texts, so that chance hardly reorders the texts."""
    quantiles = ndtri((np.arange(count) + 0.5) / count).astype(np.float32)
    return rng.permuted(np.repeat(quantiles[:, None], labels, axis=1), axis=0)
