"""Rankers that favour the labels with few examples so far."""

from functools import cached_property

import numpy as np

from ral_ray.classifiers.kernel.evidence import Names
from ral_ray.classifiers.trainer import ModelOutputs, in_chunks
from ral_ray.rankers.base import Question
from ral_ray.rankers.shortlist import VariedRanker
from ral_ray.util.arrays import Floats


class RareLabels(VariedRanker):
    """Texts that probably have labels with few examples so far."""

    needs = ("probabilities",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        return model.probabilities[question.candidates] @ question.rarity


class RareUncertainty(VariedRanker):
    """Uncertainty sampling in which a label counts for more, the fewer examples it has."""

    needs = ("probabilities",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        probabilities = model.probabilities[question.candidates]
        return (probabilities * (1 - probabilities)) @ question.rarity


class LabelNames(VariedRanker):
    """Texts that read like the names of labels with few examples so far, or none."""

    @cached_property
    def _names(self) -> Names:
        return Names.fit(self.space)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        chunks = in_chunks(question.candidates)
        return np.concatenate(
            [self._names(self.space.points("pool", rows)).prior @ question.rarity for rows in chunks]
        )
