"""Weighted variance reduction: texts that settle the most about other texts that matter to macro-F1."""

import numpy as np
from pydantic import Field, PositiveInt
from scipy.special import logit

from ral_ray.classifiers.kernel.text_space import TextSpace
from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.rankers.base import Question
from ral_ray.rankers.shortlist import Shortlist, ShortlistSettings, VariedRanker
from ral_ray.util.arrays import Floats, Rows


class VarianceSettings(ShortlistSettings):
    looked_at: PositiveInt = Field(
        6000, description="Candidates from which the shortlist and targets are drawn"
    )
    targets: PositiveInt = Field(1000, description="Texts whose predictive variance is to be reduced")


class Variance(VariedRanker):
    class Settings(VarianceSettings, VariedRanker.Settings):
        pass

    needs = ("probabilities",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        """The variance that each shortlisted text would remove. Other candidates score zero."""
        shortlist, importance = weighted_shortlist(self.space, question, model, rng, self.settings)
        scores = np.zeros(question.candidates.max() + 1)
        scores[shortlist.rows] = shortlist.variance_removed(importance.sum(1))
        return scores[question.candidates]

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        shortlist, importance = weighted_shortlist(self.space, question, model, rng, self.settings)
        weights = importance.sum(1)
        for _ in range(question.count):
            shortlist.take_best(shortlist.variance_removed(weights))
        return shortlist.rows[shortlist.taken]


def weighted_shortlist(
    space: TextSpace,
    question: Question,
    model: ModelOutputs,
    rng: np.random.Generator,
    settings: VarianceSettings,
) -> tuple[Shortlist, Floats]:
    """The shortlist, and the importance weights of its target points x labels."""
    rows = question.candidates[: max(settings.looked_at, settings.shortlist_size(question.count))]
    probabilities = np.clip(model.probabilities[rows], 1e-6, 1 - 1e-6)
    importance = _importance(probabilities, model.thresholds, question.rarity)
    targets = _draw(importance.sum(1), settings.targets, rng)
    doubt = (probabilities * (1 - probabilities)) @ importance.sum(0)
    listed = rows[_draw(doubt, settings.shortlist_size(question.count), rng)]
    return Shortlist(space, question.labelled, listed, rows[targets]), importance[targets]


def _importance(probabilities: Floats, thresholds: Floats, rarity: Floats) -> Floats:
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
