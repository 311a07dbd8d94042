"""Texts that read like the names of labels with few examples so far, or none."""

from functools import cached_property

import numpy as np

from ral_ray.classifiers.kernel.evidence import Names
from ral_ray.classifiers.trainer import ModelOutputs, in_chunks
from ral_ray.rankers.base import Question
from ral_ray.rankers.varied import VariedRanker
from ral_ray.util.arrays import Floats


class LabelNames(VariedRanker):
    @cached_property
    def _names(self) -> Names:
        return Names.fit(self.space)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        chunks = in_chunks(question.candidates)
        return np.concatenate(
            [self._names(self.space.points("pool", rows)).prior @ question.rarity for rows in chunks]
        )
