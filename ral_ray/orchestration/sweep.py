"""A sweep on Ray."""

import contextlib
import traceback
from collections.abc import Iterator

import ray

from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.sweep import Job, Step, Sweep
from ral_ray.orchestration.actors import shared_actor
from ral_ray.orchestration.cluster import connected, live_nodes, require_room, wait_for_workers
from ral_ray.orchestration.demand import Node, trial_demand
from ral_ray.orchestration.launcher import cluster_plan
from ral_ray.orchestration.scheduling import run_trials
from ral_ray.orchestration.trainable import Services
from ral_ray.strategies.registry import plugins_of


class RaySweep(Sweep):
    @contextlib.contextmanager
    def prepared(self) -> Iterator[None]:
        plan, resources = cluster_plan(), self.resources
        with (
            connected(plan, {name for trial in self.trials for name in plugins_of(trial.method)}),
            self.progress,
        ):
            expected = plan.workers if resources.workers is None else resources.workers
            wait_for_workers(expected if plan.address else 0, resources.wait_seconds, self.console.print)
            self._nodes = live_nodes() + plan.worker_types
            self._demand = trial_demand(resources, self.trials, self._nodes)
            require_room(self._demand, self._nodes)
            datasets = {
                name: shared_actor(f"pool:{name}", Dataset.of, corpus)
                for name, corpus in self.corpora.items()
            }
            self._services = Services(datasets, shared_actor("folder", RunFolder, self.folder.store.address))
            yield

    def run_jobs(self, jobs: list[Job]) -> None:
        if rest := [job for job in jobs if not self._trained_in_parallel(job)]:
            run_trials(rest, self._services, self._demand, self)

    def _trained_in_parallel(self, job: Job) -> bool:
        """A ceiling that one process trains is left to Tune, like any other trial."""
        resources, trial, use_gpus = self.resources, job.trial, self._demand.gpus["trainer"] > 0
        if not trial.is_ceiling or trial.method.classifier.kind != "finetune":
            return False
        each: Node = {"CPU": resources.cpus or 1} | ({"GPU": 1} if use_gpus else {})
        gpus = int(sum(node.get("GPU", 0) for node in live_nodes())) if use_gpus else 0
        if (workers := resources.ceiling_workers or gpus) < 2:
            return False
        from ral_ray.orchestration.data_parallel import require_cluster_room, train_ceiling

        require_cluster_room(workers, each, self._nodes)
        try:
            train_ceiling(trial, self._services, workers, each, resources.retries)
            self.heard(trial, Step(self.folder.record(trial).labels_acquired))
        except ray.train.TrainingFailedError:
            self.heard(trial, Step(error=traceback.format_exc()))
        return True
