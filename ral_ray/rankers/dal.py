"""DAL (Gissin and Shalev-Shwartz 2019): texts that a discriminator is surest are not labelled ones."""

import numpy as np
from pydantic import Field, PositiveInt

from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.rankers.base import Question, Ranker
from ral_ray.util.arrays import Floats, Rows


class Dal(Ranker):
    class Settings(Ranker.Settings):
        sub_batches: PositiveInt = Field(5, description="Parts in which an update is selected")
        max_steps: PositiveInt = Field(200, description="Most optimiser steps to reach 0.98 accuracy")

    costly = True
    needs = ("representations",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        return self._log_odds(model.representations, question.labelled, question.candidates, rng)

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        labelled, candidates = question.labelled, question.candidates
        parts = min(self.settings.sub_batches, question.count)
        for part in np.array_split(np.arange(question.count), parts):
            log_odds = self._log_odds(model.representations, labelled, candidates, rng)
            best = np.argsort(-log_odds, kind="stable")[: len(part)]
            labelled, candidates = np.concatenate([labelled, candidates[best]]), np.delete(candidates, best)
        return labelled[len(question.labelled) :]

    def _log_odds(
        self, vectors: Floats, labelled: Rows, candidates: Rows, rng: np.random.Generator
    ) -> Floats:
        from ral_ray.rankers.discriminator import log_odds  # loads torch, which checking a config must not

        return log_odds(vectors, labelled, candidates, self.settings.max_steps, rng)
