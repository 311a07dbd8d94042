"""Shows the agent of `ral-plus` a few thousand texts a round, however large the pool is."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ral_ray.features.shards import SAMPLE_SIZE, SHARD_SIZE
from ral_ray.rankers.panel import Panel, rank_table
from ral_ray.strategies.base import Choice, Outcome, Policy, Position
from ral_ray.util.arrays import Rows, State

if TYPE_CHECKING:
    from ral_ray.strategies.ral_plus.agent import Buyer

SHARDS_A_ROUND = 10


def horizon(labelled: int) -> int:
    """How many of the pool's first rows may be looked at. Only these are ever embedded."""
    return min(SAMPLE_SIZE + 15 * labelled, max(40 * SHARD_SIZE, 4 * labelled))


@dataclass
class BuyerPolicy(Policy):
    update_size: int
    buyer: "Buyer"
    panel: Panel

    def choose(self, position: Position) -> Choice:
        count = min(self.update_size, position.budget_left)
        question = replace(position.question(count), candidates=_looked_at(position, count))
        model = self.panel.model_outputs(question, also={"probabilities"})
        advice = self.panel.rank(question, position, model)
        rows = self.buyer.act(question, model, rank_table(advice, question), position.stream("buyer"))
        return Choice(rows, len(question.candidates), {name: answer.time for name, answer in advice.items()})

    def observe(self, position: Position, outcome: Outcome) -> dict[str, float]:
        return self.buyer.learn(outcome.rows, outcome.labels, position.stream("learn"))

    def state(self) -> State:
        return self.buyer.state()

    def restore(self, state: State) -> None:
        self.buyer.restore(state)


def _looked_at(position: Position, count: int) -> Rows:
    """The candidates in some random shards, since the classifier works shard by shard."""
    shards = position.candidates // SHARD_SIZE
    near = position.stream("shards").permutation(-(-horizon(len(position.labelled)) // SHARD_SIZE))
    sizes = np.bincount(shards, minlength=len(near))
    order = np.concatenate([near, np.arange(len(near), len(sizes))])
    enough = np.searchsorted(sizes[order].cumsum(), [4 * count]).item() + 1
    filled = np.flatnonzero(sizes[near])[:SHARDS_A_ROUND]
    return position.candidates[np.isin(shards, order[: max(enough, filled.max(initial=0) + 1)])]
