"""The interface of a query strategy, and the two strategies that learn nothing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ral_ray.classifiers.trainer import Fit, Trainer
from ral_ray.config.section import Section
from ral_ray.config.trial import Method
from ral_ray.errors import UserError
from ral_ray.features.pool import TextPool
from ral_ray.features.texts import Texts
from ral_ray.rankers.base import Question
from ral_ray.rankers.ensemble import RankerEnsemble
from ral_ray.util.arrays import Labels, Rows, State
from ral_ray.util.executor import Executor
from ral_ray.util.streams import stream


@dataclass(frozen=True)
class StrategyContext:
    """What a strategy is built from."""

    pool: TextPool
    settings: Method
    seed: int
    trainer: Trainer
    rankers: RankerEnsemble
    executor: Executor


@dataclass(frozen=True)
class LearnerState:
    """Where the learner stands at the start of a round. In round 0 it labels its initial, random texts."""

    seed: int
    episode: int
    round: int
    labelled: Rows
    labels: Labels  # labelled x labels
    candidates: Rows  # the pool rows that may be selected, in the episode's random order
    annotated: Rows  # labelled in this episode or an earlier one
    budget: int
    budget_left: int
    count: int  # texts wanted this round; a strategy that sets its own update size may take fewer
    validation_f1: float  # of the present classifier

    def question(self, count: int | None = None) -> Question:
        return Question(self.candidates, self.labelled, self.labels, count or self.count)

    def stream(self, name: str) -> np.random.Generator:
        """The same draws whenever this round is run, as after a resume."""
        return stream(self.seed, name, self.episode, self.round)


@dataclass(frozen=True)
class Selection:
    rows: Rows
    seen: int | None = None  # texts that an agent looked at


@dataclass(frozen=True)
class Outcome:
    rows: Rows
    labels: Labels  # rows x labels
    fit: Fit  # on all labels so far
    gain: float  # in validation macro-F1
    ends_episode: bool


class QueryStrategy(ABC):
    """Selects the texts to label, and may learn from what they were worth. Built once per trial."""

    class Settings(Section):
        """Set as `agent.KEY`, and read as `self.settings`. A field `rankers` names the rankers to start."""

    version: ClassVar[int] = 1  # raised by any change that alters its results
    is_agent: ClassVar[bool] = False  # an agent sets its own update size, and runs `episodes` episodes
    scans_pool: ClassVar[bool] = True  # or else it shows its rankers only the pool's first rows
    shipped_policy: ClassVar[Path | None] = None  # followed with `agent.learn` and no `agent.policy`
    classifier_keys: ClassVar[tuple[str, ...]] = ()  # those that it reads itself, whatever the classifier is

    def __init__(self, context: StrategyContext) -> None:
        self.context, self.texts = context, Texts(context.pool)
        self.settings: Any = self.Settings.model_validate(context.settings.agent.model_dump())

    @classmethod
    def ranker_names(cls, settings: Any) -> list[str]:
        return getattr(settings, "rankers", [])

    @classmethod
    def remarks(cls, method: Method) -> list[str]:
        """What a user should know before a run with these settings."""
        return []

    @abstractmethod
    def select(self, state: LearnerState) -> Selection:
        """At least one candidate, and at most `state.count`."""

    def select_initial(self, state: LearnerState) -> Selection:
        """Before there is a classifier to ask. The candidates' order is the same for all strategies."""
        return Selection(state.candidates[: state.count])

    def start_from(self, content: bytes) -> None:  # noqa: B027 (most strategies have no policy)
        """Takes the file that `agent.policy` names, before the first round."""

    def observe(self, state: LearnerState, outcome: Outcome) -> dict[str, float]:
        """Hears how the round that began at `state` turned out. Returns diagnostics, which are logged."""
        return {}

    def select_by(self, ranker: str, state: LearnerState) -> Selection:
        """What one of its rankers would select."""
        return Selection(self.context.rankers.select(ranker, state.question(), state.stream(ranker)))

    def state(self) -> State:
        """What a checkpoint keeps: by default, the attributes that are arrays or numbers."""
        own = vars(self)
        for name in (name for name, value in own.items() if isinstance(value, list | dict | set)):
            raise UserError(
                f"{type(self).__name__}.{name} would be lost in a resume; "
                "make it a NumPy array, or define state() and restore()"
            )
        kept = np.ndarray | np.generic | int | float
        return {name: np.array(value) for name, value in own.items() if isinstance(value, kept)}

    def restore(self, state: State) -> None:
        vars(self).update(
            {name: value.copy() if value.ndim else value.item() for name, value in state.items()}
        )


class Random(QueryStrategy):
    def select(self, state: LearnerState) -> Selection:
        return Selection(state.candidates[: state.count])


class SingleRanker(QueryStrategy):
    """What a ranker's name means as a strategy."""

    def select(self, state: LearnerState) -> Selection:
        return self.select_by(self.context.settings.strategy, state)
