"""Puts a trial's questions to one ranker, checks the answers and times them."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.errors import UserError
from ral_ray.experiment.config import Method
from ral_ray.features.pool import Pool
from ral_ray.features.texts import Context, Texts
from ral_ray.rankers import RANKERS
from ral_ray.rankers.base import Question, Ranker, best_first
from ral_ray.rankers.timing import RankerTime
from ral_ray.util.plugins import load_class


@dataclass(frozen=True)
class Advice:
    values: NDArray[Any]
    time: RankerTime


class Adviser:
    def __init__(self, name: str, pool: Pool, settings: Method, seed: int) -> None:
        self._name = name
        self._texts = Texts(pool)
        self._ranker: Ranker = load_class(name, RANKERS)(Context(self._texts, settings, seed))

    def needs(self) -> tuple[str, ...]:
        return self._ranker.needs

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Advice:
        """The rows to buy."""
        started = time.time()
        rows = np.asarray(self._ranker.select(question, model, rng), np.int64)
        if not len(rows) == len(np.intersect1d(rows, question.candidates)) == question.count:
            raise UserError(f"{self._name} must select {question.count} different candidates")
        return self._advice(rows, started)

    def rank(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Advice:
        """For each candidate 1 - rank / candidates, where the best has rank 0."""
        started = time.time()
        ranks = np.argsort(best_first(self._ranker.score(question, model, rng), question))
        return self._advice((1 - ranks / len(ranks)).astype(np.float32), started)

    def _advice(self, values: NDArray[Any], started: float) -> Advice:
        seconds = time.time() - started
        return Advice(
            values, RankerTime(started=started, seconds=seconds, feature_seconds=self._texts.feature_seconds)
        )
