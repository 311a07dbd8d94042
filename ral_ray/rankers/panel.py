"""A trial's rankers, which work on a question at the same time."""

from functools import cached_property

from ral_ray.classifiers.trainer import Trainer
from ral_ray.policies import Position
from ral_ray.rankers.adviser import Advice, Adviser
from ral_ray.rankers.base import Question
from ral_ray.workers import Workers


class Panel:
    def __init__(self, workers: Workers, trainer: Trainer, advisers: dict[str, Adviser]) -> None:
        self._workers, self._trainer, self._advisers = workers, trainer, advisers

    def rank(self, question: Question, position: Position) -> dict[str, Advice]:
        return self._consult("rank", question, position)

    def select(self, question: Question, position: Position) -> dict[str, Advice]:
        return self._consult("select", question, position)

    @cached_property
    def _needs(self) -> set[str]:
        return {need for adviser in self._advisers.values() for need in adviser.needs()}

    def _consult(self, verb: str, question: Question, position: Position) -> dict[str, Advice]:
        if not self._advisers:
            return {}
        model = self._workers.start(self._trainer.outputs, self._needs)
        pending = {
            name: self._workers.start(getattr(adviser, verb), question, model, position.stream(name))
            for name, adviser in self._advisers.items()
        }
        return {name: self._workers.wait(answer) for name, answer in pending.items()}
