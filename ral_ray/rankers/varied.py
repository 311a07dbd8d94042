"""The base of the rankers that keep near-duplicates out of a batch."""

from functools import cached_property

import numpy as np

from ral_ray.classifiers.kernel.text_space import TextSpace
from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.rankers.base import Question, Ranker, best_first
from ral_ray.rankers.shortlist import Shortlist, shortlist_size
from ral_ray.util.arrays import Rows


class VariedRanker(Ranker):
    """Its scores are not negative. Each shrinks as texts like its own are taken."""

    @cached_property
    def space(self) -> TextSpace:
        return TextSpace(self.context)

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        scores = self.score(question, model, rng)
        best = best_first(scores, question)[: shortlist_size(question.count)]
        shortlist = Shortlist(self.space, question.labelled, question.candidates[best], best[:0])
        per_variance = scores[best] / np.square(shortlist.variance)
        for _ in range(question.count):
            shortlist.take_best(per_variance * np.square(shortlist.variance))
        return shortlist.rows[shortlist.taken]
