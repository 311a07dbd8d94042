"""A trial as Tune runs it: one round a step."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
from ray import tune

from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.sweep import Job, run_job
from ral_ray.orchestration.actors import ActorExecutor, may_pass
from ral_ray.orchestration.demand import Demand


@dataclass(frozen=True)
class Services:
    """The driver's actors, through which workers reach the data and the output without having either."""

    datasets: dict[str, Dataset]
    folder: RunFolder


class TrialRunner(tune.Trainable):
    """After a failure Tune starts this afresh, with new actors, and it goes on from the last saved round."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], services: Services, jobs: list[Job], demand: Demand
    ) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._services, self._jobs, self._executor = services, jobs, ActorExecutor(demand)
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        job, folder, node = (
            self._jobs[new_config["job"]],
            self._services.folder,
            ray.util.get_node_ip_address(),
        )
        self._executor.begin(partial(folder.log, job.trial), job.trial.method.ranker_names)
        dataset = self._services.datasets[job.trial.corpus]
        self._steps = run_job(job, dataset, folder, self._executor, node, may_pass)
        return True

    def step(self) -> dict[str, Any]:
        return dict(vars(next(self._steps)))  # an error is reported, not raised, or Tune would retry it
