"""A trial's rankers, which work on a question at the same time. Their answers are checked and timed."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ral_ray.classifiers.trainer import ModelOutputs, Need, Trainer
from ral_ray.config.trial import Method
from ral_ray.errors import UserError
from ral_ray.features.pool import TextPool
from ral_ray.features.texts import Context, Texts
from ral_ray.rankers import RANKERS
from ral_ray.rankers.base import Question, Ranker, best_first
from ral_ray.util.arrays import Floats
from ral_ray.util.executor import Executor, Future
from ral_ray.util.plugins import load_class, require_known


class RankerTime(BaseModel):
    started: float  # seconds since the epoch
    seconds: float
    feature_seconds: float


@dataclass(frozen=True)
class Ranking:
    values: NDArray[Any]
    time: RankerTime


def ranker_class(name: str) -> type[Ranker]:
    require_known(name, "ranker", RANKERS)
    found = load_class(name, RANKERS)
    if not (isinstance(found, type) and issubclass(found, Ranker)):
        raise UserError(f"'{name}' is no subclass of ral_ray.rankers.base.Ranker")
    if isinstance(found.needs, str):
        raise UserError(f'{name}: needs is a tuple, so it takes a comma: needs = ("{found.needs}",)')
    return found


def ranker_settings(name: str, method: Method) -> Ranker.Settings:
    return ranker_class(name).Settings.model_validate(method.rankers.model_dump()[name])


class RankerWorker:
    def __init__(self, name: str, pool: TextPool, settings: Method, seed: int) -> None:
        self._name, self._texts = name, Texts(pool)
        self._ranker = ranker_class(name)(
            Context(self._texts, settings, seed, ranker_settings(name, settings))
        )

    def needs(self) -> tuple[Need, ...]:
        return self._ranker.needs

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Ranking:
        """The rows to label."""
        started = time.time()
        rows = np.asarray(self._ranker.select(question, model, rng), np.int64)
        if not len(rows) == len(np.intersect1d(rows, question.candidates)) == question.count:
            raise UserError(f"{self._name} must select {question.count} different candidates")
        return self._timed(rows, started)

    def rank(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Ranking:
        """For each candidate 1 - rank / candidates, where the best has rank 0."""
        started = time.time()
        ranks = np.argsort(best_first(self._ranker.score(question, model, rng), question))
        return self._timed((1 - ranks / len(ranks)).astype(np.float32), started)

    def _timed(self, values: NDArray[Any], started: float) -> Ranking:
        seconds, features = time.time() - started, self._texts.feature_seconds
        return Ranking(values, RankerTime(started=started, seconds=seconds, feature_seconds=features))


class RankerEnsemble:
    def __init__(
        self, pool: TextPool, settings: Method, seed: int, trainer: Trainer, executor: Executor
    ) -> None:
        self._trainer, self._executor = trainer, executor
        self._workers = {
            name: executor.spawn(name, RankerWorker, name, pool, settings, seed)
            for name in settings.ranker_names
        }
        self._times: dict[str, RankerTime] = {}

    def model_outputs(
        self, question: Question, names: Collection[str] | None = None, also: Collection[str] = ()
    ) -> Future[ModelOutputs]:
        """What these rankers, or all, need from the classifier."""
        needs = {*also, *(need for name in names or self._workers for need in self._workers[name].needs())}
        return self._executor.start(self._trainer.outputs, needs, question.candidates, question.labelled)

    def select(self, name: str, question: Question, rng: np.random.Generator) -> NDArray[Any]:
        model = self.model_outputs(question, [name])
        ranking = self._executor.start(self._workers[name].select, question, model.value, rng)
        return self._receive(name, ranking)

    def rank(
        self,
        question: Question,
        stream: Callable[[str], np.random.Generator],
        model: Future[ModelOutputs] | None = None,
    ) -> Floats:
        """Pool rows x rankers, filled in for the candidates: near 1 for the best, near 0 for the worst."""
        model = model or self.model_outputs(question)
        pending = {
            name: self._executor.start(worker.rank, question, model.value, stream(name))
            for name, worker in self._workers.items()
        }
        ranks = np.zeros((question.candidates.max() + 1, len(pending)), np.float32)
        for column, (name, ranking) in enumerate(pending.items()):
            ranks[question.candidates, column] = self._receive(name, ranking)
        return ranks

    def take_times(self) -> dict[str, RankerTime]:
        """Of the rankers that were asked since the last call."""
        times, self._times = self._times, {}
        return times

    def _receive(self, name: str, pending: Future[Ranking]) -> NDArray[Any]:
        ranking = pending.result()
        self._times[name] = ranking.time
        return ranking.values
