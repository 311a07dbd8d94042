"""CVIRS (Reyes et al. 2018): uncertain texts whose predicted labels are unlike any labelled so far."""

import numpy as np
from scipy.special import entr
from scipy.stats import rankdata

from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.rankers.base import Question, Ranker
from ral_ray.util.arrays import Floats, Labels

PAIRS_AT_ONCE = 2**20


class Cvirs(Ranker):
    needs = ("probabilities",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        probabilities = model.probabilities[question.candidates]
        return rank_uncertainty(probabilities) * inconsistency(
            probabilities >= model.thresholds, question.labels
        )


def rank_uncertainty(probabilities: Floats) -> Floats:
    """The Borda count of the labels' margins. Tied texts share a rank, so their order does not matter."""
    texts, labels = probabilities.shape
    # In float32 the margins of small probabilities would round to the same number.
    points = sum(texts - rankdata(np.abs(2 * column.astype(np.float64) - 1)) for column in probabilities.T)
    return points / (labels * max(texts - 1, 1))


def inconsistency(predicted: Labels, labelled: Labels) -> Floats:
    """Each predicted vector's mean entropy distance to the labelled ones."""
    vectors, counts = np.unique(labelled, axis=0, return_counts=True)
    step = max(1, PAIRS_AT_ONCE // len(vectors))
    chunks = (predicted[start : start + step] for start in range(0, len(predicted), step))
    return np.concatenate([(entropy_distance(chunk, vectors) * counts).sum(1) for chunk in chunks]) / len(
        labelled
    )


def entropy_distance(first: Labels, second: Labels) -> Floats:
    size = first.shape[1]
    entropy_term = entr(np.arange(size + 1) / size)  # by the number of labels in a share
    both = (first.astype(np.float32) @ second.astype(np.float32).T).astype(np.intp)
    ones_first, ones_second = first.sum(1)[:, None], second.sum(1)[None, :]
    neither = size - ones_first - ones_second + both
    joint = sum(entropy_term[share] for share in (both, ones_first - both, ones_second - both, neither))
    separate = sum(entropy_term[ones] + entropy_term[size - ones] for ones in (ones_first, ones_second))
    distance = np.divide(2 * joint - separate, joint, out=np.zeros(both.shape), where=joint > 0)
    return np.where((both == 0) & (neither == 0), 1.0, distance)
