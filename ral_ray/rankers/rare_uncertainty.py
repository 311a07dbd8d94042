"""Uncertainty sampling in which a label counts for more, the fewer examples it has."""

import numpy as np

from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.rankers.base import Question
from ral_ray.rankers.varied import VariedRanker
from ral_ray.util.arrays import Floats


class RareUncertainty(VariedRanker):
    needs = ("probabilities",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        probabilities = model.probabilities[question.candidates]
        return (probabilities * (1 - probabilities)) @ question.rarity
