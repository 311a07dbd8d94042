"""Estimates the classifier's F1, and the worth of more labels, with no validation set.

The labelled texts were chosen for being hard, so their own F1 says little about the pool. The estimate is
the F1 that the calibrated probabilities expect on a sample of the pool, corrected by how far the labelled
texts, each left out in turn, did better or worse than their probabilities expected.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ral_ray.classifiers.calibration import expected_f1
from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.util.arrays import Floats, Labels, Rows

if TYPE_CHECKING:
    from ral_ray.campaign.state import CampaignState

# Both were chosen on the validation splits of nine corpora; `benchmarks/estimate.py` measures the result.
SHORTFALL = 0.005  # by which the corrected expectation is too low on average
SYSTEMATIC_ERROR = 0.08  # two standard deviations of what is left

HALF_TRUSTED = 3  # with this many examples, a label's correction counts half


@dataclass(frozen=True)
class Estimate:
    macro_f1: float
    low: float
    high: float


def label_f1(model: TrainedModel, labels: Labels, known: Labels) -> Floats:
    return np.clip(_corrected(model, labels, known, 0.5) + SHORTFALL, 0, 1)


def label_rates(model: TrainedModel, labels: Labels, known: Labels) -> tuple[Floats, Floats]:
    """Precision and recall."""
    return _corrected(model, labels, known, 1).clip(0, 1), _corrected(model, labels, known, 0).clip(0, 1)


def _corrected(model: TrainedModel, labels: Labels, known: Labels, weight: float) -> Floats:
    """Van Rijsbergen's F, which is precision at weight 1, recall at 0 and F1 halfway."""

    def f_measure(truth: Floats | Labels, predicted: Labels) -> Floats:
        sizes = weight * predicted.sum(0) + (1 - weight) * truth.sum(0)
        return (truth * predicted).sum(0) / np.maximum(sizes, 1e-12)

    left_out, sample = model.left_out, model.sample
    assert left_out is not None and sample is not None
    predicted, examples = model.decide(left_out) & known, labels.sum(0)
    surplus = f_measure(labels, predicted) - f_measure(left_out * known, predicted)
    return f_measure(sample, model.decide(sample)) + surplus * examples / (examples + HALF_TRUSTED)


def aimed(model: TrainedModel, state: "CampaignState") -> TrainedModel:
    """With the thresholds at which the pool's probabilities expect each label's aim."""
    assert model.sample is not None
    thresholds, keys = model.thresholds.copy(), list(state.label_names)
    for key, (measure, value) in state.aims.items():
        chances = np.sort(model.sample[:, keys.index(key)])[::-1]
        hits = chances.cumsum(dtype=np.float64)
        if measure == "recall":
            thresholds[keys.index(key)] = chances[np.searchsorted(hits, value * hits[-1])]
        else:
            thresholds[keys.index(key)] = chances[hits >= value * np.arange(1, len(hits) + 1)].min(
                initial=value
            )
    return replace(model, thresholds=thresholds)


def estimate_f1(model: TrainedModel, labels: Labels, known: Labels) -> Estimate:
    """The interval is wider where few labels with few examples leave chance no room to average out."""
    f1, examples = float(label_f1(model, labels, known).mean()), labels.sum(0)
    chance = np.sqrt((0.25 / (examples + 1)).sum()) / len(examples)
    margin = float(np.hypot(SYSTEMATIC_ERROR, 2 * chance))
    return Estimate(f1, max(f1 - margin, 0), min(f1 + margin, 1))


def doubling_gain(model: TrainedModel, with_half: TrainedModel, labelled: Rows) -> float:
    """The macro-F1 that the later half of the labels added, which foretells what twice as many will add.

    Both classifiers are judged by the newer one's probabilities. That is far steadier than the difference
    between two estimates.
    """
    assert model.sample is not None and with_half.sample is not None
    unlabelled = ~np.isin(np.arange(len(model.sample)), labelled)
    judged = unlabelled if unlabelled.any() else ~unlabelled
    chances, half = model.sample[judged], with_half.sample[judged]
    gains = expected_f1(chances, model.decide(chances)) - expected_f1(chances, with_half.decide(half))
    return max(float(gains.mean()), 0)
