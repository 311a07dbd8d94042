"""Texts that probably have labels with few examples so far."""

import numpy as np

from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.rankers.base import Question
from ral_ray.rankers.varied import VariedRanker
from ral_ray.util.arrays import Floats


class RareLabels(VariedRanker):
    needs = ("probabilities",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        return model.probabilities[question.candidates] @ question.rarity
