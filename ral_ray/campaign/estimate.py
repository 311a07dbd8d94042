"""Estimates the classifier's F1, and the worth of more labels, with no validation set.

The labelled texts were chosen for being hard, so their own F1 says little about the pool. The estimate is
the F1 that the calibrated probabilities expect on a sample of the pool, corrected by how far the labelled
texts, each left out in turn, did better or worse than their probabilities expected.
"""

from dataclasses import dataclass

import numpy as np

from ral_ray.classifiers.calibration import expected_f1
from ral_ray.classifiers.trainer import Trainer
from ral_ray.util.arrays import Floats, Labels, Rows

# Both were chosen on the validation splits of five corpora; `benchmarks/estimate.py` measures the result.
SHORTFALL = 0.025  # by which the corrected expectation is too low on average
SYSTEMATIC_ERROR = 0.055  # two standard deviations of what is left

HALF_TRUSTED = 3  # with this many examples, a label's correction counts half


@dataclass(frozen=True)
class Estimate:
    macro_f1: float
    low: float
    high: float


def label_f1(trainer: Trainer, labels: Labels) -> Floats:
    left_out, thresholds = trainer.left_out, trainer.thresholds
    assert left_out is not None
    predicted, examples = left_out >= thresholds, labels.sum(0)
    reached = 2 * (predicted & labels).sum(0) / np.maximum(predicted.sum(0) + examples, 1)
    correction = (reached - expected_f1(left_out, thresholds)) * examples / (examples + HALF_TRUSTED)
    return np.clip(expected_f1(trainer.sample, thresholds) + correction + SHORTFALL, 0, 1)


def estimate_f1(trainer: Trainer, labels: Labels) -> Estimate:
    """The interval is wider where few labels with few examples leave chance no room to average out."""
    f1, examples = float(label_f1(trainer, labels).mean()), labels.sum(0)
    chance = np.sqrt((0.25 / (examples + 1)).sum()) / len(examples)
    margin = float(np.hypot(SYSTEMATIC_ERROR, 2 * chance))
    return Estimate(f1, max(f1 - margin, 0), min(f1 + margin, 1))


def doubling_gain(trainer: Trainer, with_half: Trainer, labelled: Rows) -> float:
    """The macro-F1 that the later half of the labels added, which foretells what twice as many will add.

    Both classifiers are judged by the newer one's probabilities. That is far steadier than the difference
    between two estimates.
    """
    unlabelled = ~np.isin(np.arange(len(trainer.sample)), labelled)
    judged = unlabelled if unlabelled.any() else ~unlabelled
    chances = trainer.sample[judged]

    def expected(of: Trainer) -> float:
        predicted = of.sample[judged] >= of.thresholds
        return float(np.mean(2 * (chances * predicted).sum(0) / (predicted.sum(0) + chances.sum(0) + 1e-12)))

    return max(expected(trainer) - expected(with_half), 0)
