"""Subword (Wertz et al. 2022): texts with many words that the tokenizer does not know whole."""

import numpy as np
from pydantic import Field

from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.features.encoders import SubwordCounts
from ral_ray.features.texts import Context
from ral_ray.rankers.base import Question, Ranker
from ral_ray.util.arrays import Floats


class Subword(Ranker):
    class Settings(Ranker.Settings):
        per_word: bool = Field(False, description="Divide by the number of words, to not favour long texts")

    classifier_keys = ("model",)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        feature = SubwordCounts(context.settings.classifier.source)
        counts = context.texts.features(feature, "pool", context.texts.rows("pool"))
        words = np.maximum(counts["words"].to_numpy(), 1) if self.settings.per_word else 1
        self._scores = counts["pieces"].to_numpy() / words

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        return self._scores[question.candidates]
