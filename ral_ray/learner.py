"""Algorithm 1 of the 2023 paper, in two steps: query for texts, then update with their labels.

Sweeps and campaigns both hold this learner. Whoever calls `update` is the oracle.
"""

import math
from dataclasses import replace

import numpy as np

from ral_ray.classifiers.trainer import Fit, Trainer
from ral_ray.config.trial import Method
from ral_ray.errors import UserError
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import WORKING_SET
from ral_ray.rankers.ensemble import RankerEnsemble
from ral_ray.strategies.base import LearnerState, Outcome, Selection, StrategyContext
from ral_ray.strategies.registry import strategy_class
from ral_ray.util.arrays import Labels, Rows, State, part, prefixed
from ral_ray.util.executor import Executor
from ral_ray.util.streams import stream


class ActiveLearner:
    """A classifier and a query strategy, whose state can be saved between any two steps.

    pool         the texts; a row is a position in its split `pool`
    method       resolved settings
    validation   validation texts x labels, if there are any
    executor     where the trainer, rankers and agent run; by default, here
    """

    def __init__(
        self,
        pool: TextPool,
        method: Method,
        seed: int,
        validation: Labels | None = None,
        executor: Executor | None = None,
    ) -> None:
        executor, outline = executor or Executor(), pool.outline()
        self.trainer = executor.spawn("trainer", Trainer, pool, method, seed, validation)
        self.rankers = RankerEnsemble(pool, method, seed, self.trainer, executor)
        context = StrategyContext(pool, method, seed, self.trainer, self.rankers, executor)
        self.strategy = strategy_class(method.strategy)(context)

        self._method, self._seed, self._pool_size = method, seed, outline.sizes["pool"]
        self._initial_size = min(method.initial_size, self._pool_size)
        self._final_size = min(method.initial_size + method.budget, self._pool_size)
        self._validation_f1 = math.nan
        self.episode = self.round = 0
        self.labelled: Rows = np.empty(0, np.int64)
        self.labels: Labels = np.empty((0, len(outline.label_keys)), bool)
        self.known: Labels = self.labels  # false where nobody has said whether a label applies
        self.annotated: Rows = np.empty(0, np.int64)  # in any episode

    @property
    def finished(self) -> bool:
        return self._budget_spent and self.episode == self._method.episodes - 1

    def query(self, count: int | None = None, excluded: Rows | None = None) -> Selection:
        """At most `count` rows to label next. It does not refit, and needs no fit until `initial_size`."""
        if self._budget_spent:
            self._start_next_episode()
        state = self._state(count, excluded)
        if len(self.labelled) < self._initial_size:
            order = self._shuffled_pool("initial")
            order = order[np.isin(order, state.candidates)]
            count = min(count or self._initial_size, len(order))
            return self.strategy.select_initial(replace(state, candidates=order, count=count))
        selection = self.strategy.select(state)
        rows = np.asarray(selection.rows if isinstance(selection, Selection) else [], np.int64)
        if not 0 < len(rows) == len(np.intersect1d(rows, state.candidates)) <= state.count:
            raise UserError(
                f"{self._method.strategy} must return a Selection of 1 to {state.count} different candidates"
            )
        return Selection(rows, selection.seen)

    def update(self, rows: Rows, labels: Labels, known: Labels | None = None) -> tuple[Fit, dict[str, float]]:
        """Refits on all labels so far. Returns how the classifier fares, and the strategy's diagnostics."""
        before = self._state()
        self.labelled = np.concatenate([self.labelled, rows])
        self.labels = np.concatenate([self.labels, labels])
        self.known = np.concatenate([self.known, np.ones_like(labels) if known is None else known])
        self.annotated = np.union1d(self.annotated, rows)
        fit = self.trainer.fit(
            self.labelled, self.labels, before.stream("training"), self._budget_spent, self.known
        )
        gain = fit.validation_f1 - before.validation_f1 if before.round else 0.0
        diagnostics = self.strategy.observe(before, Outcome(rows, labels, fit, gain, self._budget_spent))
        self._validation_f1 = fit.validation_f1
        self.round += 1
        return fit, diagnostics or {}

    def amend(self, rows: Rows, labels: Labels, known: Labels | None = None) -> None:
        """Replaces all labels so far, as after corrections. The next `update` refits on them."""
        self.labelled, self.labels, self.annotated = rows, labels, np.sort(rows)
        self.known = np.ones_like(labels) if known is None else known

    def state(self) -> State:
        """Everything but the trainer's state, which can be large and is saved straight from the trainer."""
        own = {"labelled": self.labelled, "labels": self.labels, "annotated": self.annotated}
        own |= {} if self.known.all() else {"known": self.known}
        progress = {"clock": np.array([self.episode, self.round]), "f1": np.array(self._validation_f1)}
        return own | progress | prefixed("policy", self.strategy.state())

    def restore(self, state: State) -> None:
        self.labelled, self.labels, self.annotated = state["labelled"], state["labels"], state["annotated"]
        self.known = state.get("known", np.ones_like(self.labels))
        self.episode, self.round = state["clock"].tolist()
        self._validation_f1 = float(state.get("f1", math.nan))  # version 1 had no strategy that reads it
        self.strategy.restore(part("policy", state))

    @property
    def _budget_spent(self) -> bool:
        return len(self.labelled) >= self._final_size

    def _start_next_episode(self) -> None:
        self.episode, self.round = self.episode + 1, 0
        self.labelled, self.labels, self.known = self.labelled[:0], self.labels[:0], self.known[:0]
        self.trainer.reset()

    def _state(self, count: int | None = None, excluded: Rows | None = None) -> LearnerState:
        order = self._shuffled_pool("order", self.episode)
        closed = self.labelled if excluded is None else np.concatenate([self.labelled, excluded])
        candidates, budget_left = order[~np.isin(order, closed)], self._final_size - len(self.labelled)
        return LearnerState(
            seed=self._seed,
            episode=self.episode,
            round=self.round,
            labelled=self.labelled,
            labels=self.labels,
            candidates=candidates,
            annotated=self.annotated,
            budget=self._final_size - self._initial_size,
            budget_left=budget_left,
            count=min(count or budget_left, budget_left, len(candidates)),
            validation_f1=self._validation_f1,
        )

    def _shuffled_pool(self, *name: str | int) -> Rows:
        """Block by block, so that the first texts lie in few shards. The pool's order is random already."""
        rng = stream(self._seed, *name)
        blocks = np.split(np.arange(self._pool_size), range(WORKING_SET, self._pool_size, WORKING_SET))
        return np.concatenate([rng.permutation(block) for block in blocks])
