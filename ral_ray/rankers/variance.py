"""Weighted variance reduction: texts that settle the most about other texts that matter to macro-F1."""

import numpy as np
from scipy.special import logit

from ral_ray.classifiers.kernel.text_space import TextSpace
from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.rankers.base import Question
from ral_ray.rankers.shortlist import Shortlist, shortlist_size
from ral_ray.rankers.varied import VariedRanker
from ral_ray.util.arrays import Floats, Rows

LOOKED_AT = 6000
REFERENCES = 1000


class Variance(VariedRanker):
    needs = ("probabilities",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        """Zero off the shortlist."""
        shortlist, stakes = shortlist_with_stakes(self.space, question, model, rng)
        scores = np.zeros(question.candidates.max() + 1)
        scores[shortlist.rows] = shortlist.variance_removed(stakes.sum(1))
        return scores[question.candidates]

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        shortlist, stakes = shortlist_with_stakes(self.space, question, model, rng)
        weights = stakes.sum(1)
        for _ in range(question.count):
            shortlist.take_best(shortlist.variance_removed(weights))
        return shortlist.rows[shortlist.taken]


def shortlist_with_stakes(
    space: TextSpace, question: Question, model: ModelOutputs, rng: np.random.Generator
) -> tuple[Shortlist, Floats]:
    """The shortlist, and what is at stake in each of its references x labels."""
    rows = question.candidates[: max(LOOKED_AT, shortlist_size(question.count))]
    probabilities = np.clip(model.probabilities[rows], 1e-6, 1 - 1e-6)
    stakes = _stakes(probabilities, model.thresholds, question.rarity)
    references = _draw(stakes.sum(1), REFERENCES, rng)
    doubt = (probabilities * (1 - probabilities)) @ stakes.sum(0)
    listed = rows[_draw(doubt, shortlist_size(question.count), rng)]
    return Shortlist(space, question.labelled, listed, rows[references]), stakes[references]


def _stakes(probabilities: Floats, thresholds: Floats, rarity: Floats) -> Floats:
    """Half goes to the likely examples of rare labels, and half to predictions that could flip."""
    mass = probabilities.sum(0)
    likely = probabilities * (rarity / (mass + 1))
    near_threshold = np.exp(-np.minimum(np.square(logit(probabilities) - logit(thresholds)) / 2, 30))
    # One prediction moves a label's F1 by about 1 / (predicted + present).
    flips = near_threshold / ((probabilities >= thresholds).sum(0) + mass + 4)
    return (likely / likely.sum() + flips / flips.sum()).astype(np.float32)


def _draw(weights: Floats, count: int, rng: np.random.Generator) -> Rows:
    chances = weights.astype(np.float64)
    return rng.choice(len(weights), min(count, len(weights)), replace=False, p=chances / chances.sum())
