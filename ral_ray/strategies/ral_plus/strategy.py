"""Shows the agent of `ral-plus` a few thousand texts a round, however large the pool is."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ral_ray.config.classifier import ClassifierConfig
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import SAMPLE_SIZE, SHARD_SIZE, WORKING_SET
from ral_ray.strategies.agent import LearningAgent
from ral_ray.strategies.base import LearnerState, Outcome, Selection, StrategyContext
from ral_ray.strategies.ral_plus.settings import BanditSettings
from ral_ray.util.arrays import Rows, State

if TYPE_CHECKING:
    from ral_ray.strategies.ral_plus.agent import BanditAgent


class RalPlus(LearningAgent):
    class Settings(BanditSettings, LearningAgent.Settings):
        pass

    classifier_keys = ("model", "kernel")
    agent: "BanditAgent"

    def __init__(self, context: StrategyContext) -> None:
        super().__init__(context)
        self.agent = context.executor.spawn(
            "agent", _new_agent, context.pool, self.settings, context.settings.classifier, context.seed
        )

    @classmethod
    def ranker_names(cls, settings: Any) -> list[str]:
        return settings.ranker_names

    def feature_names(self) -> list[str]:
        return ["variance", *self.settings.ranker_names]

    def select(self, state: LearnerState) -> Selection:
        count, rankers = min(self.settings.window, state.count), self.context.rankers
        question = replace(state.question(count), candidates=_looked_at(state, count, self.settings))
        model = rankers.model_outputs(question, also={"probabilities"})
        ranks = rankers.rank(question, state.stream, model)
        # The stream keeps the name under which stored trials drew from it.
        rows = self.context.executor.start(
            self.agent.act, question, model.value, ranks, state.stream("buyer")
        )
        return Selection(rows.result(), len(question.candidates))

    def observe(self, state: LearnerState, outcome: Outcome) -> dict[str, float]:
        return self.agent.learn(outcome.rows, outcome.labels, state.stream("learn"))

    def state(self) -> State:
        return self.agent.state()

    def restore(self, state: State) -> None:
        self.agent.restore(state)

    def forget_pending(self) -> None:
        self.agent.forget_pending()


def horizon(labelled: int, growth: int) -> int:
    """How many of the pool's first rows may be looked at. Only these are ever embedded."""
    return min(SAMPLE_SIZE + growth * labelled, max(WORKING_SET, 4 * labelled))


def _looked_at(state: LearnerState, count: int, settings: BanditSettings) -> Rows:
    """The candidates in some random shards, since the classifier works shard by shard."""
    shards = state.candidates // SHARD_SIZE
    near = state.stream("shards").permutation(
        -(-horizon(len(state.labelled), settings.horizon_growth) // SHARD_SIZE)
    )
    sizes = np.bincount(shards, minlength=len(near))
    order = np.concatenate([near, np.arange(len(near), len(sizes))])
    enough = np.searchsorted(sizes[order].cumsum(), [4 * count]).item() + 1
    filled = np.flatnonzero(sizes[near])[: settings.shards_a_round]
    return state.candidates[np.isin(shards, order[: max(enough, filled.max(initial=0) + 1)])]


def _new_agent(
    pool: TextPool, settings: BanditSettings, classifier: ClassifierConfig, seed: int
) -> "BanditAgent":
    from ral_ray.strategies.ral_plus.agent import BanditAgent  # loads torch, which checking a config must not

    return BanditAgent(pool, settings, classifier, seed)
