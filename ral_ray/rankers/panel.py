"""A trial's rankers, which work on a question at the same time."""

from collections.abc import Set
from functools import cached_property
from typing import Any

import numpy as np

from ral_ray.classifiers.trainer import Trainer
from ral_ray.rankers.adviser import Advice, Adviser
from ral_ray.rankers.base import Question
from ral_ray.strategies.base import Position
from ral_ray.util.arrays import Floats
from ral_ray.util.executor import Workers


class Panel:
    def __init__(self, workers: Workers, trainer: Trainer, advisers: dict[str, Adviser]) -> None:
        self._workers, self._trainer, self._advisers = workers, trainer, advisers

    def model_outputs(self, question: Question, also: Set[str] = frozenset()) -> Any:
        """A promise of what the rankers need from the classifier."""
        needs = self._needs | also
        return self._workers.start(self._trainer.outputs, needs, question.candidates, question.labelled)

    def rank(self, question: Question, position: Position, model: Any) -> dict[str, Advice]:
        return self._consult("rank", question, position, model)

    def select(self, question: Question, position: Position) -> dict[str, Advice]:
        return self._consult("select", question, position, self.model_outputs(question))

    @cached_property
    def _needs(self) -> set[str]:
        return {need for adviser in self._advisers.values() for need in adviser.needs()}

    def _consult(self, verb: str, question: Question, position: Position, model: Any) -> dict[str, Advice]:
        pending = {
            name: self._workers.start(getattr(adviser, verb), question, model, position.stream(name))
            for name, adviser in self._advisers.items()
        }
        return {name: self._workers.wait(answer) for name, answer in pending.items()}


def rank_table(advice: dict[str, Advice], question: Question) -> Floats:
    """Pool rows x rankers, filled in for the candidates."""
    ranks = np.zeros((question.candidates.max() + 1, len(advice)), np.float32)
    for column, answer in enumerate(advice.values()):
        ranks[question.candidates, column] = answer.values
    return ranks
