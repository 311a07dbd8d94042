"""What the loop asks of a strategy, and the strategies that have no agent."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ral_ray.classifiers.trainer import Fit
from ral_ray.rankers.base import Question
from ral_ray.rankers.timing import RankerTime
from ral_ray.util.arrays import Labels, Rows, State
from ral_ray.util.streams import stream

if TYPE_CHECKING:
    from ral_ray.rankers.panel import Panel


@dataclass(frozen=True)
class Position:
    """Where the loop stands at the start of a round."""

    seed: int
    episode: int
    round: int
    labelled: Rows
    labels: Labels
    candidates: Rows  # all other pool rows, in the episode's random order
    annotated: Rows  # bought in this episode or an earlier one
    budget: int
    budget_left: int

    def question(self, count: int) -> Question:
        return Question(self.candidates, self.labelled, self.labels, count)

    def stream(self, name: str) -> np.random.Generator:
        return stream(self.seed, name, self.episode, self.round)


@dataclass(frozen=True)
class Choice:
    rows: Rows
    seen: int | None = None  # texts that an agent looked at
    ranker_times: dict[str, RankerTime] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    rows: Rows
    labels: Labels
    fit: Fit
    ends_episode: bool


class Policy(ABC):
    @abstractmethod
    def choose(self, position: Position) -> Choice:
        """At least one candidate, and at most `position.budget_left`."""

    def observe(self, position: Position, outcome: Outcome) -> dict[str, float]:
        """Hears how the round that began at `position` turned out. Returns diagnostics."""
        return {}

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:  # noqa: B027 (most policies have no state)
        pass


@dataclass
class RandomPolicy(Policy):
    update_size: int

    def choose(self, position: Position) -> Choice:
        return Choice(position.candidates[: min(self.update_size, position.budget_left)])


@dataclass
class RankerPolicy(Policy):
    update_size: int
    panel: "Panel"

    def choose(self, position: Position) -> Choice:
        question = position.question(min(self.update_size, position.budget_left))
        [(name, advice)] = self.panel.select(question, position).items()
        return Choice(advice.values, ranker_times={name: advice.time})
