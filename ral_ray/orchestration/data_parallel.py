"""Fine-tunes one ceiling on several processes at once, through Ray Train."""

import tempfile
from typing import Any

import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer

from ral_ray.errors import UserError
from ral_ray.experiment.recorder import snapshots_in
from ral_ray.experiment.rounds import TrialRecord
from ral_ray.experiment.simulation import Simulation
from ral_ray.experiment.trials import Trial
from ral_ray.orchestration.demand import Node
from ral_ray.orchestration.trainable import Services
from ral_ray.util.executor import Executor


def train_ceiling(trial: Trial, services: Services, workers: int, each: Node, retries: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        TorchTrainer(
            _train,
            train_loop_config={"trial": trial, "services": services, "each": each},
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers, use_gpu="GPU" in each, resources_per_worker=each
            ),
            run_config=ray.train.RunConfig(  # type: ignore[call-arg]  # mypy sees Train's first version
                storage_path=scratch,
                # Set any later, Train would have found the node's GPUs already.
                worker_runtime_env={} if "GPU" in each else {"env_vars": {"CUDA_VISIBLE_DEVICES": "-1"}},
                failure_config=ray.train.FailureConfig(retries),
            ),
        ).fit()


def require_cluster_room(workers: int, each: Node, nodes: list[Node]) -> None:
    room = sum(int(min(node.get(kind, 0) // amount for kind, amount in each.items())) for node in nodes)
    if room < workers:
        raise UserError(
            f"resources.ceiling_workers: {workers} are asked for, but the nodes have room for {room}"
        )


def _train(config: dict[str, Any]) -> None:
    """Every process runs the same trial; the classifier divides each batch among them."""
    trial, services = config["trial"], config["services"]
    torch.set_num_threads(int(config["each"]["CPU"]))
    simulation = Simulation(trial, services.datasets[trial.corpus], Executor())
    simulation.learner.trainer.use_snapshots(snapshots_in(services.folder))
    played = simulation.step()
    if ray.train.get_context().get_world_rank() == 0:
        record = TrialRecord(trial=trial, rounds=[played], finished=True)
        services.folder.commit(record, simulation.learner.state(), simulation.learner.trainer.state(), {})
