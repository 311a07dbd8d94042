"""Has Ray Tune run a list of trials."""

import json
import logging
import os
import re
import tempfile
import time
import warnings
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

from ray import tune

from ral_ray.errors import GpuError
from ral_ray.experiment.config import ResourcesConfig
from ral_ray.experiment.sweep import Job, Step, Sweep
from ral_ray.experiment.trials import Trial
from ral_ray.orchestration.cluster import live_nodes, require_room
from ral_ray.orchestration.demand import Demand, Node
from ral_ray.orchestration.trainable import Services, TrialRunner

TUNE_SETTINGS = {
    # The run's own files are the record, so Tune's logs and snapshots would only cost time.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class JobQueue(tune.search.Searcher):
    """Hands Tune the jobs in their order, from one line for each request of resources.

    Tune itself looks no further than its first 200 trials. While those wait for GPUs, the cores that later
    ones could use would stay idle. Of each line, `waiting` jobs are offered, or as many as could run at once.
    """

    def __init__(self, demands: list[Demand], nodes: list[Node], waiting: int) -> None:
        super().__init__()
        self._lines: dict[str, deque[int]] = defaultdict(deque)
        for job, demand in enumerate(demands):
            self._lines[json.dumps(demand.bundles)].append(job)
        self._most = {key: max(waiting, demands[line[0]].room(nodes)) for key, line in self._lines.items()}
        self._offered: dict[str, set[str]] = {key: set() for key in self._lines}

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        for key, line in self._lines.items():
            if line and len(self._offered[key]) < self._most[key]:
                self._offered[key].add(trial_id)
                return {"job": line.popleft(), "bundles": key}
        return None

    def on_trial_start(self, trial_id: str) -> None:
        for offered in self._offered.values():
            offered.discard(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self.on_trial_start(trial_id)  # it may have failed before it could start


def run_trials(
    jobs: list[Job], services: Services, demands: list[Demand], queue: JobQueue, sweep: Sweep
) -> None:
    runner = tune.with_parameters(
        TrialRunner, services=services, jobs=jobs, demands=demands, queued_at=time.time()
    )
    relay = _Relay([job.trial for job in jobs], demands, queue, sweep)
    fit_quietly(tune.with_resources(runner, _placement_group), len(jobs), relay, sweep.resources, queue)


def _placement_group(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    """Tune unpickles this function several times a trial, so it must not hold a list of all trials."""
    return tune.PlacementGroupFactory(json.loads(config["bundles"]), strategy="STRICT_PACK")


def fit_quietly(
    trainable: Any,
    count: int,
    relay: tune.Callback,
    resources: ResourcesConfig,
    queue: JobQueue | None = None,
) -> None:
    """Runs `count` trials, which are all alike without a queue. Only the relay hears of them."""
    os.environ.update(TUNE_SETTINGS, TUNE_MAX_PENDING_TRIALS_PG=str(count))  # a queue sets its own limit
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="ray")
        tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=queue,
                num_samples=count,
                reuse_actors=True,
                max_concurrent_trials=resources.max_concurrent,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[relay],
                failure_config=tune.FailureConfig(max_failures=resources.retries),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()


class _Relay(tune.Callback):
    def __init__(self, trials: list[Trial], demands: list[Demand], queue: JobQueue, sweep: Sweep) -> None:
        self._trials, self._demands, self._queue, self._sweep = trials, demands, queue, sweep
        self._fatal: str | None = None
        self._last_heard = time.monotonic()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its callbacks for a restore that is never asked of it

    def on_step_begin(self, iteration: int, trials: list[Any], **info: Any) -> None:
        """Tune would wait for ever for a node that is not coming."""
        if time.monotonic() - self._last_heard > self._sweep.resources.wait_seconds:
            waiting = [self._demands[trial.config["job"]] for trial in trials if not trial.is_finished()]
            require_room(waiting, live_nodes())
            self._last_heard = time.monotonic()

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        if self._fatal:
            raise GpuError(self._fatal)

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._queue.on_trial_start(trial.trial_id)

    def on_trial_result(
        self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self._last_heard = time.monotonic()
        if result["ends_run"]:
            self._fatal = result["error"]  # raised here, Tune would bury it in an error of its own
        else:
            self._sweep.heard(self._ours(trial), Step(result["labels"], result["done"], result["error"]))

    def on_trial_recover(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._last_heard = time.monotonic()
        self._sweep.console.print(
            f"{self._ours(trial).name} was interrupted, and goes on from its last saved round"
        )

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._sweep.failed(
            self._ours(trial), re.sub(r"\x1b\[[0-9;]*m", "", Path(trial.error_file).read_text())
        )

    def _ours(self, tune_trial: Any) -> Trial:
        return self._trials[tune_trial.config["job"]]
