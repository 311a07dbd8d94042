"""Plays a trial from its last saved round, and saves every further one."""

import time
from typing import Any

from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.simulation import Simulation
from ral_ray.experiment.trials import Trial
from ral_ray.features.pool import Pool
from ral_ray.util.executor import Workers


class RecordedTrial:
    def __init__(
        self, trial: Trial, pool: Pool, folder: RunFolder, workers: Workers, policy: bytes | None = None
    ) -> None:
        self._folder, self._workers = folder, workers
        self.record, checkpoint = folder.resume(trial)
        self._saving: Any = None
        self._waited = 0.0
        if self.record.finished:
            return
        self._simulation = Simulation(trial, pool, workers)
        if checkpoint:
            self._simulation.restore(checkpoint.loop, checkpoint.trainer)
        elif policy:
            self._simulation.start_from(policy)

    def play_round(self, node: str = "") -> None:
        """The round is saved while the next one is played, and the last one before this returns."""
        if self.record.finished:
            return
        simulation = self._simulation
        played = simulation.play_round().model_copy(update={"node": node, "checkpoint_seconds": self._waited})
        self.record = self.record.model_copy(
            update={"rounds": [*self.record.rounds, played], "finished": simulation.finished}
        )
        started = time.perf_counter()
        self._await_saving()
        policy = simulation.learned_policy() if simulation.finished else None
        self._saving = self._workers.start(self._folder.commit, self.record, *simulation.checkpoint(), policy)
        if simulation.finished:
            self._await_saving()
        self._waited = time.perf_counter() - started

    def _await_saving(self) -> None:
        if self._saving is not None:
            self._workers.wait(self._saving)
