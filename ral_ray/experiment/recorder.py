"""Runs a trial from its last saved round, and saves every further one."""

import time

import numpy as np

from ral_ray.classifiers.snapshots import Snapshots
from ral_ray.experiment.folder import POLICY, PREDICTIONS, SNAPSHOTS, RunFolder
from ral_ray.experiment.simulation import Dataset, Simulation
from ral_ray.experiment.trials import Trial
from ral_ray.experiment.usage import Attempt, Slot
from ral_ray.strategies.agent import LearningAgent
from ral_ray.util.arrays import State
from ral_ray.util.executor import Executor, Future
from ral_ray.util.memory import MemoryWatch


def snapshots_in(folder: RunFolder) -> Snapshots:
    return Snapshots(folder.store.read, folder.store.write, SNAPSHOTS)


class RecordedTrial:
    def __init__(
        self,
        trial: Trial,
        dataset: Dataset,
        folder: RunFolder,
        executor: Executor,
        policy: bytes | None = None,
        slot: Slot | None = None,
    ) -> None:
        self._slot, self._started_at, self._memory = slot or Slot(), time.time(), MemoryWatch()
        self._folder, self._executor, self._oracle = folder, executor, dataset.oracle
        self.record, checkpoint = folder.resume(trial)
        self._earlier_attempts = self.record.attempts
        self._saving, self._waited = Future(None), 0.0
        if self.record.finished:
            return
        self.simulation = Simulation(trial, dataset, executor)
        learner = self.simulation.learner
        if trial.method.classifier.kind == "finetune":
            learner.trainer.use_snapshots(snapshots_in(folder))
        if checkpoint:
            learner.restore(checkpoint.learner)
            learner.trainer.restore(checkpoint.trainer)
        elif policy:
            learner.strategy.start_from(policy)

    def step(self) -> None:
        """The round is saved while the next one runs, and the last one before this returns."""
        if self.record.finished:
            return
        learner, start = self.simulation.learner, self._executor.start
        circumstances = {"node": self._slot.node, "checkpoint_seconds": self._waited}
        rounds = [*self.record.rounds, self.simulation.step().model_copy(update=circumstances)]
        attempts = [*self._earlier_attempts, self._attempt()]
        self.record = self.record.model_copy(
            update={"rounds": rounds, "attempts": attempts, "finished": learner.finished}
        )
        started = time.perf_counter()
        self._saving.result()
        results = self._final_results() if learner.finished else {}
        trainer = start(learner.trainer.state).value
        self._saving = start(self._folder.commit, self.record, learner.state(), trainer, results)
        if learner.finished:
            self._saving.result()
        self._waited = time.perf_counter() - started

    def flush(self) -> None:
        """Waits until the last round is saved."""
        self._saving.result()

    def _attempt(self) -> Attempt:
        peaks = [self._memory.peak(), *self._executor.peak_memory()]
        return Attempt(
            **self._slot.model_dump(),
            started_at=self._started_at,
            ended_at=time.time(),
            peak_memory=sum(peak.host for peak in peaks),
            peak_gpu_memory=sum(peak.gpu for peak in peaks),
        )

    def _final_results(self) -> dict[str, State]:
        gold, strategy = self._oracle.held_out_labels("test"), self.simulation.learner.strategy
        packed = {"gold": np.packbits(gold), "predicted": np.packbits(self.simulation.predicted)}
        results: dict[str, State] = {PREDICTIONS: packed | {"shape": np.array(gold.shape)}}
        return results | ({POLICY: strategy.saved_policy()} if isinstance(strategy, LearningAgent) else {})
