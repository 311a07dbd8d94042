"""Runs a sweep's unfinished trials on Ray until each has finished or cannot."""

import contextlib
import re
import traceback
from pathlib import Path

import ray
from rich.console import Console

from ral_ray.corpus.corpus import Corpus
from ral_ray.errors import UserError
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.progress import SweepProgress
from ral_ray.experiment.trials import Trial, plan_trials, plugin_modules
from ral_ray.orchestration.actors import shared_actor
from ral_ray.orchestration.cluster import connected, live_nodes, require_room, wait_for_workers
from ral_ray.orchestration.demand import Node, trial_demand
from ral_ray.orchestration.launcher import ClusterPlan
from ral_ray.orchestration.scheduling import run_trials
from ral_ray.orchestration.trainable import Services
from ral_ray.tracking.sweeps import Tracker


class Sweep:
    def __init__(
        self,
        experiment: Experiment,
        corpora: dict[str, Corpus],
        folder: RunFolder,
        tracker: Tracker,
        console: Console,
    ) -> None:
        self._experiment, self._corpora, self._folder = experiment, corpora, folder
        self._tracker, self._console = tracker, console
        self._trials = plan_trials(experiment)
        self._refused: set[str] = set()
        goals = {
            trial.name: trial.labels_to_buy(len(corpora[trial.dataset].splits["pool"]))
            * trial.method.episode_count
            for trial in self._trials
        }
        bought = {record.trial.name: record.labels_bought for record in folder.records(self._trials)}
        self._progress = SweepProgress(console, goals, bought)

    def run(self, plan: ClusterPlan) -> None:
        resources, standing = self._experiment.resources, self._standing()
        if not standing:
            return
        self._console.print(f"Running {len(standing)} of {len(self._trials)} trials")
        with connected(plan, plugin_modules(self._experiment)), self._progress:
            expected = plan.workers if resources.workers is None else resources.workers
            wait_for_workers(expected if plan.address else 0, resources.wait_seconds, self._console.print)
            nodes = live_nodes() + plan.worker_types
            demand = trial_demand(resources, self._trials, nodes)
            require_room(demand, nodes)
            pools = {
                name: shared_actor(f"pool:{name}", "ral_ray.features.pool:Pool", corpus)
                for name, corpus in self._corpora.items()
            }
            folder = shared_actor("folder", "ral_ray.experiment.folder:RunFolder", self._folder.store.address)
            services = Services(pools, folder)
            self._train_ceilings_in_parallel(standing, services, nodes, use_gpus=demand.gpus["trainer"] > 0)
            # Another pass takes the trials that waited for a policy, and those that ran out of retries
            # but had moved on: on pre-emptible machines a healthy trial can be killed any number of times.
            tried_at: dict[str, int] = {}
            while ready := self._ready(tried_at):
                run_trials(
                    [(trial, self._starting_policy(trial)) for trial in ready],
                    services,
                    demand,
                    resources,
                    self,
                )

    def advanced(self, trial: Trial, labels_bought: int, finished: bool) -> None:
        self._tracker.note_change(trial)
        self._progress.update(trial.name, labels_bought)

    def interrupted(self, trial: Trial) -> None:
        self._console.print(f"{trial.name} was interrupted, and goes on from its last saved round")

    def failed(self, trial: Trial, details: str, final: bool) -> None:
        details = re.sub(r"\x1b\[[0-9;]*m", "", details).strip()
        self._console.print(f"{trial.name} failed: {details.splitlines()[-1]}")
        if final:
            self._refused.add(trial.name)
        with contextlib.suppress(UserError, OSError):  # a full disk may be the very reason
            self._folder.store.write(f"{trial.folder}/error.txt", details.encode())

    def _standing(self) -> dict[str, int]:
        """The number of saved rounds of each unfinished trial."""
        records = self._folder.records(self._trials)
        return {record.trial.name: len(record.rounds) for record in records if not record.finished}

    def _ready(self, tried_at: dict[str, int]) -> list[Trial]:
        standing = self._standing()
        ready = [
            trial
            for trial in self._trials
            if standing.get(trial.name, -1) > tried_at.get(trial.name, -1)
            and trial.name not in self._refused
            and not (trial.policy_source and trial.policy_source.name in standing)
        ]
        tried_at |= {trial.name: standing[trial.name] for trial in ready}
        return ready

    def _starting_policy(self, trial: Trial) -> bytes | None:
        if trial.policy_source:
            return self._folder.policy(trial.policy_source)
        path = trial.method.agent.policy
        return Path(path).read_bytes() if path and trial.method.learns else None

    def _train_ceilings_in_parallel(
        self, standing: dict[str, int], services: Services, nodes: list[Node], use_gpus: bool
    ) -> None:
        """A ceiling that one process trains is left to Tune, like any other trial."""
        resources = self._experiment.resources
        each: Node = {"CPU": resources.cpus or 1} | ({"GPU": 1} if use_gpus else {})
        gpus = int(sum(node.get("GPU", 0) for node in live_nodes())) if use_gpus else 0
        workers = resources.ceiling_workers or gpus
        if workers < 2 or self._experiment.classifier.kind != "finetune":
            return
        for trial in self._trials:
            if trial.is_ceiling and trial.name in standing:
                from ral_ray.orchestration.data_parallel import require_cluster_room, train_ceiling

                require_cluster_room(workers, each, nodes)
                try:
                    train_ceiling(trial, services, workers, each, resources.retries)
                    self.advanced(trial, self._folder.record(trial).labels_bought, finished=True)
                except ray.train.TrainingFailedError:
                    self.failed(trial, traceback.format_exc(), final=True)
