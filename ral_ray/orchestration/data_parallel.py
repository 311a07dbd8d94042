"""Fine-tunes one ceiling on several processes at once, through Ray Train."""

import tempfile
from collections.abc import Callable

import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer

from ral_ray.experiment.recorder import snapshots_in
from ral_ray.experiment.rounds import TrialRecord
from ral_ray.experiment.simulation import Simulation
from ral_ray.experiment.trials import Trial
from ral_ray.orchestration.demand import Node
from ral_ray.orchestration.trainable import Services
from ral_ray.util.executor import Executor


def train_ceiling(trial: Trial, services: Services, workers: int, each: Node, retries: int) -> None:
    in_parallel(lambda: _train(trial, services, int(each["CPU"])), workers, each, retries)


def in_parallel(work: Callable[[], None], workers: int, each: Node, retries: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        TorchTrainer(
            work,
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


def _train(trial: Trial, services: Services, threads: int) -> None:
    """Every process runs the same trial; the classifier divides each batch among them."""
    torch.set_num_threads(threads)
    simulation = Simulation(trial, services.datasets[trial.corpus], Executor())
    simulation.learner.trainer.use_snapshots(snapshots_in(services.folder))
    played = simulation.step()
    if ray.train.get_context().get_world_rank() == 0:
        record = TrialRecord(trial=trial, rounds=[played], finished=True)
        services.folder.commit(record, simulation.learner.state(), simulation.learner.trainer.state(), {})
