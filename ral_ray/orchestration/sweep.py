"""A sweep on Ray."""

import contextlib
import traceback
from collections.abc import Iterator
from functools import cached_property

import ray

from ral_ray.errors import UserError
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.sweep import Job, Step, Sweep
from ral_ray.experiment.trials import Trial
from ral_ray.orchestration.actors import shared_actor
from ral_ray.orchestration.cluster import connected, live_nodes, require_room, wait_for_workers
from ral_ray.orchestration.demand import (
    Demand,
    Node,
    placed,
    room_for,
    start_order,
    trial_demand,
    uses_gpus,
)
from ral_ray.orchestration.encoding import fill_cache
from ral_ray.orchestration.launcher import cluster_plan
from ral_ray.orchestration.scheduling import JobQueue, run_trials
from ral_ray.orchestration.sharing import least_free_gpu_memory, sharing_gpus
from ral_ray.orchestration.trainable import Services
from ral_ray.strategies.registry import plugins_of

WAITING, WAITING_FOR_AUTOSCALER = 16, 200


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
            self._later_nodes = plan.worker_types
            datasets = {
                name: shared_actor(f"pool:{name}", Dataset.of, corpus)
                for name, corpus in self.corpora.items()
            }
            self._services = Services(datasets, self._folder_for_trials(on_cluster=plan.address is not None))
            yield

    def _folder_for_trials(self, on_cluster: bool) -> RunFolder:
        """An actor saves a round while the next one runs. A small one on this machine's disk needs none."""
        trains = not all(trial.method.is_frozen for trial in self.trials)
        if on_cluster or trains or not self.folder.store.is_local:
            return shared_actor("folder", RunFolder, self.folder.store.address)
        return self.folder

    def run_jobs(self, jobs: list[Job]) -> None:
        nodes, trials = live_nodes() + self._later_nodes, [job.trial for job in jobs]
        demands = placed(self._demands(trials, nodes), nodes)
        require_room(demands, nodes)
        fill_cache(trials, self._services.datasets, self.resources, self.console.print)
        order = start_order(trials, demands)
        if rest := [index for index in order if not self._trained_in_parallel(jobs[index], nodes)]:
            ordered, demands = [jobs[index] for index in rest], [demands[index] for index in rest]
            # An autoscaler adds nodes for the requests that it sees.
            waiting = WAITING_FOR_AUTOSCALER if self._later_nodes else WAITING
            run_trials(ordered, self._services, demands, JobQueue(demands, nodes, waiting), self)

    def _demands(self, trials: list[Trial], nodes: list[Node]) -> list[Demand]:
        demands = [trial_demand(self.resources, trial, nodes) for trial in trials]
        fine_tunes = any(each.kind == "finetune" for trial in trials for each in trial.method.classifiers)
        if not (fine_tunes and uses_gpus(self.resources, nodes)):
            return demands
        if any(node.get("GPU") for node in self._later_nodes):  # nobody knows their memory yet
            return demands
        return sharing_gpus(demands, trials, self.resources, nodes, self._free_gpu_memory)

    @cached_property
    def _free_gpu_memory(self) -> float:
        return least_free_gpu_memory()

    def _trained_in_parallel(self, job: Job, nodes: list[Node]) -> bool:
        """Unless the config asks for several processes, a ceiling is left to Tune like any other trial."""
        resources, trial, workers = self.resources, job.trial, self.resources.ceiling_workers or 1
        if not trial.is_ceiling or trial.method.classifier.kind != "finetune" or workers < 2:
            return False
        each: Node = {"CPU": resources.cpus or 1} | ({"GPU": 1} if uses_gpus(resources, nodes) else {})
        if (room := room_for(each, nodes)) < workers:
            raise UserError(
                f"resources.ceiling_workers: {workers} are asked for, but the nodes have room for {room}"
            )
        from ral_ray.orchestration.data_parallel import train_ceiling

        try:
            train_ceiling(trial, self._services, workers, each, resources.retries)
            self.heard(trial, Step(self.folder.record(trial).labels_acquired))
        except ray.train.TrainingFailedError:
            self.heard(trial, Step(error=traceback.format_exc()))
        return True
