"""Runs a sweep in plain processes, with no Ray, Tune or MLflow, and writes the same files as `ral-ray run`.

    python -m benchmarks.without_ray PROCESSES CONFIG [KEY=VALUE ...]

It is the yardstick for what orchestration costs, and a way to use a GPU host that has no Ray.
Its processes share features only through the cache, so on a cold one each computes them all.
"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context

from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.summary import summarise
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.config_file import load_experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.manifest import update_manifest
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.trials import Trial, plan_trials
from ral_ray.orchestration.demand import start_order, trial_demand
from ral_ray.util.executor import Executor
from ral_ray.util.process import collect_garbage_rarely


@cache
def pool_of(dataset, data):
    return Dataset.of(load_corpus(dataset, data))


def play(experiment: Experiment, trial: Trial) -> None:
    started, folder = time.perf_counter(), RunFolder(experiment.output)
    dataset = next(dataset for dataset in experiment.datasets if dataset.name == trial.dataset)
    running = RecordedTrial(trial, pool_of(dataset, experiment.data), folder, Executor())
    while not running.record.finished:
        running.step()
    print(f"{trial.name}: {time.perf_counter() - started:.0f} s", flush=True)


def main(processes: str, config: str, *overrides: str) -> None:
    collect_garbage_rarely()
    experiment = load_experiment(config, overrides)
    trials = plan_trials(experiment)
    if any(trial.policy_source or getattr(trial.method.agent, "policy", None) for trial in trials):
        sys.exit("starting from a saved policy needs `ral-ray run`")
    folder = RunFolder(experiment.output)
    corpora = {
        dataset.name: summarise(load_corpus(dataset, experiment.data)) for dataset in experiment.datasets
    }
    traced = {trial.folder: trial for trial in update_manifest(folder, experiment, corpora).trials}
    trials = [traced[trial.folder] for trial in trials]
    os.environ.update(OMP_NUM_THREADS=str(experiment.resources.cpus or 1), TOKENIZERS_PARALLELISM="false")
    demands = [trial_demand(experiment.resources, trial, []) for trial in trials]
    longest_first = [trials[index] for index in start_order(trials, demands)]
    with ProcessPoolExecutor(int(processes), get_context("spawn"), collect_garbage_rarely) as executor:
        for played in [executor.submit(play, experiment, trial) for trial in longest_first]:
            played.result()
    from ral_ray.reporting.publish import publish  # only here, so that the workers do not load it

    publish(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
