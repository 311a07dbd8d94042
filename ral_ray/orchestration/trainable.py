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
from ral_ray.experiment.usage import Slot
from ral_ray.orchestration.actors import ActorExecutor, may_pass
from ral_ray.orchestration.demand import Demand
from ral_ray.util.process import limit_threads


@dataclass(frozen=True)
class Services:
    """The driver's actors, through which workers reach the data and the output without having either."""

    datasets: dict[str, Dataset]
    folder: RunFolder


class TrialRunner(tune.Trainable):
    """After a failure Tune starts this afresh, with new actors, and it goes on from the last saved round."""

    def setup(  # type: ignore[override]
        self,
        config: dict[str, Any],
        services: Services,
        jobs: list[Job],
        demands: list[Demand],
        queued_at: float,
    ) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._services, self._jobs, self._demands, self._executor = services, jobs, demands, ActorExecutor()
        self._queued_at = queued_at
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        job, demand = self._jobs[new_config["job"]], self._demands[new_config["job"]]
        folder, dataset = self._services.folder, self._services.datasets[job.trial.corpus]
        limit_threads(demand.cpus)
        # A plug-in may use its GPU without torch.
        fine_tunes = any(classifier.kind == "finetune" for classifier in job.trial.method.classifiers)
        self._executor.begin(demand, partial(folder.log, job.trial), prove_gpu=fine_tunes)
        cluster = ray.cluster_resources()
        slot = Slot(
            queued_at=self._queued_at,
            node=ray.util.get_node_ip_address(),
            cpus=demand.cpus,
            gpus=demand.total_gpus,
            cluster_cpus=cluster.get("CPU", 0),
            cluster_gpus=cluster.get("GPU", 0),
        )
        self._steps = run_job(job, dataset, folder, self._executor, slot, may_pass)
        return True

    def step(self) -> dict[str, Any]:
        return dict(vars(next(self._steps)))  # an error is reported, not raised, or Tune would retry it
