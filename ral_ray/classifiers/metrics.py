"""F1, the threshold that maximises it, and the loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ral_ray.util.arrays import Floats, Labels

# Evenly spaced log-odds from 1e-5 up: a barely trained model puts all its probabilities near zero.
THRESHOLDS = (1 / (1 + np.exp(-np.linspace(np.log(1e-5), 7, 741)))).astype(np.float32)


@dataclass(frozen=True)
class Scores:
    macro_f1: float
    micro_f1: float
    accuracy: float  # the share of texts whose labels are all right


def f1_scores(gold: Labels, predicted: Labels) -> Scores:
    """A label that is neither present nor predicted scores zero."""
    hits, sizes = (gold & predicted).sum(0), gold.sum(0) + predicted.sum(0)
    accuracy = float((gold == predicted).all(1).sum() / max(len(gold), 1))
    return Scores(float(_f1(hits, sizes).mean()), float(_f1(hits.sum(), sizes.sum())), accuracy)


def best_threshold(gold: Labels, probabilities: Floats) -> float:
    """The threshold with the best macro-F1; of several, the middle one."""
    label_count, levels = gold.shape[1], len(THRESHOLDS) + 1
    cells = np.searchsorted(THRESHOLDS, probabilities, side="right") * label_count + np.arange(label_count)

    def at_or_above_each_threshold(cells: NDArray[Any]) -> NDArray[Any]:
        counts = np.bincount(cells.ravel(), minlength=levels * label_count).reshape(levels, label_count)
        return counts[::-1].cumsum(0)[::-1][1:]

    sizes = at_or_above_each_threshold(cells) + gold.sum(0)
    macro_f1 = _f1(at_or_above_each_threshold(cells[gold]), sizes).mean(1)
    best = np.flatnonzero(macro_f1 == macro_f1.max())
    return float(THRESHOLDS[best[len(best) // 2]])


def given_labels(keys: list[str], probabilities: Floats, given: Labels) -> list[str]:
    """Of one text, the likeliest first."""
    order = np.argsort(-probabilities)
    return [keys[at] for at in order[given[order]]]


def cross_entropy(gold: Labels, probabilities: Floats) -> float:
    likelihood = np.where(gold, probabilities, 1 - probabilities)
    return float(-np.log(np.maximum(likelihood, 1e-7)).mean(dtype=np.float64))


def _f1(hits: NDArray[Any], sizes: NDArray[Any]) -> Floats:
    return 2 * hits / np.maximum(sizes, 1)
