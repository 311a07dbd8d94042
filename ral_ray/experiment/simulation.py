"""A trial: the loop, with the pool's gold labels as its oracle and a test score after every round."""

import time
from typing import Any

import numpy as np

from ral_ray.experiment.rounds import Round
from ral_ray.experiment.trials import Trial
from ral_ray.features.pool import Pool
from ral_ray.learner import Loop
from ral_ray.strategies.ral.state import feature_names
from ral_ray.strategies.saved_policy import describe_policy, read_policy
from ral_ray.strategies.team import hire_team
from ral_ray.util.arrays import State
from ral_ray.util.executor import Workers


class Simulation:
    def __init__(self, trial: Trial, pool: Pool, workers: Workers) -> None:
        self._trial, self._pool, self._workers = trial, pool, workers
        outline = pool.outline()
        self._features = feature_names(trial.method, outline.label_keys)
        self._trainer, policy, self._agent = hire_team(trial, pool, workers)
        self._loop = Loop(trial, outline.sizes["pool"], len(outline.label_keys), self._trainer, policy)

    @property
    def finished(self) -> bool:
        return self._loop.finished

    def play_round(self) -> Round:
        loop, started = self._loop, time.perf_counter()
        choice = loop.ask()
        new = ~np.isin(choice.rows, loop.annotated)
        ids, labels = self._pool.buy(choice.rows)
        selected = time.perf_counter()
        fit, diagnostics = loop.tell(choice.rows, labels)
        trained = time.perf_counter()
        scores = self._trainer.test()
        return Round(
            episode=loop.episode,
            round=loop.round - 1,
            finished_at=time.time(),
            ids=ids,
            new=new.tolist(),
            labels=len(loop.labelled),
            seen=choice.seen,
            classes_covered=int(loop.labels.any(0).sum()),
            macro_f1=scores.macro_f1,
            micro_f1=scores.micro_f1,
            validation_macro_f1=fit.validation_f1,
            validation_loss=fit.validation_loss,
            threshold=fit.threshold,
            optimiser_steps=fit.optimiser_steps,
            select_seconds=selected - started,
            train_seconds=trained - selected,
            evaluate_seconds=time.perf_counter() - trained,
            rankers=choice.ranker_times,
            agent=diagnostics,
        )

    def checkpoint(self) -> tuple[State, Any]:
        """The loop's state, and a promise of the trainer's."""
        return self._loop.state(), self._workers.start(self._trainer.state)

    def restore(self, loop: State, trainer: State) -> None:
        self._loop.restore(loop)
        self._trainer.restore(trainer)

    def start_from(self, saved_policy: bytes) -> None:
        self._agent.load_policy(read_policy(saved_policy, self._features, self._trial.method.agent))

    def learned_policy(self) -> State | None:
        method = self._trial.method
        return (
            self._agent.policy() | describe_policy(self._features, method.agent.hidden_size)
            if method.learns
            else None
        )
