"""A pretraining on Ray: Tune runs a worker on each core, and all of them serve one agent actor."""

from collections.abc import Callable
from typing import Any

from ray import tune

from ral_ray.corpus.corpus import Corpus
from ral_ray.errors import UserError, describe_error
from ral_ray.experiment.pretraining.agent import Agent, Plan
from ral_ray.experiment.pretraining.tasks import Worker
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.trials import Trial
from ral_ray.orchestration.actors import may_pass, shared_actor
from ral_ray.orchestration.cluster import connected, live_nodes, require_room, wait_for_workers
from ral_ray.orchestration.demand import Demand, room_for
from ral_ray.orchestration.encoding import fill_cache
from ral_ray.orchestration.launcher import cluster_plan
from ral_ray.orchestration.scheduling import fit_quietly
from ral_ray.strategies.registry import plugins_of
from ral_ray.util.process import limit_threads


class WorkerTrial(tune.Trainable):
    """One task a step. It keeps nothing, so Tune can start it afresh after a failure."""

    def setup(self, config: dict[str, Any], worker: Worker) -> None:  # type: ignore[override]
        limit_threads(worker.config.resources.cpus or 1)
        self._worker = worker

    def step(self) -> dict[str, Any]:
        try:
            return {"done": not self._worker.step(), "error": None}
        except Exception as error:
            if may_pass(error):
                raise
            return {"done": True, "error": describe_error(error)}


class _Relay(tune.Callback):
    def __init__(self, show: Callable[[], None]) -> None:
        self._show, self.error = show, ""

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its callbacks for a restore that is never asked of it

    def on_trial_result(
        self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self.error = result["error"] or self.error
        self._show()


def run_workers(
    plan: Plan, trials: list[Trial], corpora: dict[str, Corpus], show: Callable[[], None]
) -> None:
    cluster, resources = cluster_plan(), plan.config.resources
    with connected(cluster, set(plugins_of(trials[0].method))):
        expected = cluster.workers if resources.workers is None else resources.workers
        wait_for_workers(expected if cluster.address else 0, resources.wait_seconds, print)
        cores, nodes = resources.cpus or 1, live_nodes()
        require_room([Demand(cores, {}, 0)], nodes)
        datasets = {name: shared_actor(f"pool:{name}", Dataset.of, each) for name, each in corpora.items()}
        fill_cache(trials, datasets, resources, print)
        agent = shared_actor("agent", Agent, plan)
        room = room_for({"CPU": cores}, nodes)
        count, relay = min(room, plan.config.tasks, resources.max_concurrent or room), _Relay(show)
        trainable = tune.with_parameters(WorkerTrial, worker=Worker(plan.config, agent, datasets, trials))
        fit_quietly(tune.with_resources(trainable, {"CPU": cores}), count, relay, resources)
        if agent.next_task():
            raise UserError(relay.error or "every worker was lost; the same command resumes the pretraining")
