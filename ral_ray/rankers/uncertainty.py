"""Uncertainty sampling: the variance of the predicted labels."""

import numpy as np

from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.rankers.base import Question, Ranker
from ral_ray.util.arrays import Floats


class Uncertainty(Ranker):
    needs = ("probabilities",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        probabilities = model.probabilities[question.candidates]
        return (probabilities * (1 - probabilities)).sum(1)
