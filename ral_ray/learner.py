"""Algorithm 1 of the 2023 paper, in two steps: ask for texts, then be told their labels.

Every strategy runs in this loop. The policy decides which texts to ask for (lines 10 to 19) and
learns from the result (lines 22 to 29); whoever calls `tell` is the oracle.
"""

from dataclasses import replace

import numpy as np

from ral_ray.classifiers.trainer import Fit, Trainer
from ral_ray.experiment.trials import Trial
from ral_ray.strategies.base import Choice, Outcome, Policy, Position
from ral_ray.util.arrays import Labels, Rows, State, part, prefixed
from ral_ray.util.streams import stream

# The pool is stored in a random order. Shuffling it block by block is therefore still a fair draw, and
# keeps the texts that come first within a few shards, whose features are then all that is computed.
SHUFFLE_BLOCK = 20_480


class Loop:
    def __init__(
        self, trial: Trial, pool_size: int, label_count: int, trainer: Trainer, policy: Policy
    ) -> None:
        self._seed, self._pool_size, self._trainer, self._policy = trial.seed, pool_size, trainer, policy
        self._episodes = trial.method.episode_count
        self._final_size = trial.labels_to_buy(pool_size)
        self._initial_size = pool_size if trial.is_ceiling else min(trial.method.initial_size, pool_size)
        self.episode = self.round = 0
        self.labelled: Rows = np.empty(0, np.int64)
        self.labels: Labels = np.empty((0, label_count), bool)
        self.annotated: Rows = np.empty(0, np.int64)

    @property
    def finished(self) -> bool:
        return self._budget_spent and self.episode == self._episodes - 1

    def ask(self, at_most: int | None = None, excluded: Rows | None = None) -> Choice:
        """People set the size of a batch, and keep out of it the texts that are skipped or in other hands."""
        if self._budget_spent:
            self._start_next_episode()
        position = self._position()
        if excluded is not None:
            position = replace(
                position, candidates=position.candidates[~np.isin(position.candidates, excluded)]
            )
        if len(self.labelled) < self._initial_size:
            order = self._shuffled_pool("initial")
            return Choice(order[np.isin(order, position.candidates)][: at_most or self._initial_size])
        if at_most is not None:
            position = replace(
                position, budget_left=min(position.budget_left, at_most, len(position.candidates))
            )
        return self._policy.choose(position)

    def amend(self, rows: Rows, labels: Labels) -> None:
        """Replaces what it was told so far, as after corrections. The next `tell` retrains on it."""
        self.labelled, self.labels, self.annotated = rows, labels, np.sort(rows)

    def tell(self, rows: Rows, labels: Labels) -> tuple[Fit, dict[str, float]]:
        """Retrains on all labels so far. Returns how the classifier fares, and the policy's diagnostics."""
        position = self._position()
        self.labelled = np.concatenate([self.labelled, rows])
        self.labels = np.concatenate([self.labels, labels])
        self.annotated = np.union1d(self.annotated, rows)
        fit = self._trainer.fit(self.labelled, self.labels, position.stream("training"), self._budget_spent)
        diagnostics = self._policy.observe(position, Outcome(rows, labels, fit, self._budget_spent))
        self.round += 1
        return fit, diagnostics

    def state(self) -> State:
        """Everything but the trainer's state, which can be large and is saved straight from the trainer."""
        own = {"labelled": self.labelled, "labels": self.labels, "annotated": self.annotated}
        return (
            own | {"clock": np.array([self.episode, self.round])} | prefixed("policy", self._policy.state())
        )

    def restore(self, state: State) -> None:
        self.labelled, self.labels, self.annotated = state["labelled"], state["labels"], state["annotated"]
        self.episode, self.round = state["clock"].tolist()
        self._policy.restore(part("policy", state))

    @property
    def _budget_spent(self) -> bool:
        return len(self.labelled) >= self._final_size

    def _start_next_episode(self) -> None:
        self.episode, self.round = self.episode + 1, 0
        self.labelled, self.labels = self.labelled[:0], self.labels[:0]
        self._trainer.reset()

    def _position(self) -> Position:
        order = self._shuffled_pool("order", self.episode)
        return Position(
            seed=self._seed,
            episode=self.episode,
            round=self.round,
            labelled=self.labelled,
            labels=self.labels,
            candidates=order[~np.isin(order, self.labelled)],
            annotated=self.annotated,
            budget=self._final_size - self._initial_size,
            budget_left=self._final_size - len(self.labelled),
        )

    def _shuffled_pool(self, *name: str | int) -> Rows:
        rng = stream(self._seed, *name)
        blocks = np.split(np.arange(self._pool_size), range(SHUFFLE_BLOCK, self._pool_size, SHUFFLE_BLOCK))
        return np.concatenate([rng.permutation(block) for block in blocks])
