"""A trial as Tune runs it: one round a step."""

import os
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune

from ral_ray.errors import UserError
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.trials import Trial
from ral_ray.features.pool import Pool
from ral_ray.orchestration.actors import ActorWorkers
from ral_ray.orchestration.demand import Demand


@dataclass(frozen=True)
class Services:
    """The driver's actors, through which workers reach the data and the output without having either."""

    pools: dict[str, Pool]
    folder: RunFolder


class TrialRunner(tune.Trainable):
    """After a failure Tune starts this afresh, with new actors, and it goes on from the last saved round."""

    def setup(  # type: ignore[override]
        self,
        config: dict[str, Any],
        services: Services,
        jobs: list[tuple[Trial, bytes | None]],
        demand: Demand,
    ) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._services, self._jobs = services, jobs
        self._workers = ActorWorkers(demand)
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._trial, self._policy = self._jobs[new_config["job"]]
        self._running: RecordedTrial | None = None
        return True

    def step(self) -> dict[str, Any]:
        try:
            if self._running is None:
                pool = self._services.pools[self._trial.dataset]
                self._running = RecordedTrial(
                    self._trial, pool, self._services.folder, self._workers, self._policy
                )
            self._running.play_round(ray.util.get_node_ip_address())
        except UserError as error:
            # Reported rather than raised, since Tune would retry what can only fail again.
            return {"done": True, "refusal": str(getattr(error, "cause", error))}
        return {"done": self._running.record.finished, "labels_bought": self._running.record.labels_bought}
