"""Has Ray Tune run a list of trials."""

import logging
import os
import re
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

from ray import tune

from ral_ray.errors import UserError
from ral_ray.experiment.sweep import Job, Step, Sweep
from ral_ray.experiment.trials import Trial
from ral_ray.orchestration.actors import NO_CUDA
from ral_ray.orchestration.cluster import live_nodes, require_room
from ral_ray.orchestration.demand import Demand
from ral_ray.orchestration.trainable import Services, TrialRunner

TUNE_SETTINGS = {
    # The run's own files are the record, so Tune's logs and snapshots would only cost time.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
}


def run_trials(jobs: list[Job], services: Services, demands: list[Demand], sweep: Sweep) -> None:
    resources = sweep.resources
    os.environ.update(TUNE_SETTINGS)
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    groups = [tune.PlacementGroupFactory(demand.bundles, strategy="STRICT_PACK") for demand in demands]
    runner = tune.with_parameters(
        TrialRunner, services=services, jobs=jobs, demands=demands, queued_at=time.time()
    )
    relay = _Relay([job.trial for job in jobs], demands, sweep)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="ray")
        tune.Tuner(
            tune.with_resources(runner, lambda config: groups[config["job"]]),
            param_space={"job": tune.grid_search(range(len(jobs)))},
            tune_config=tune.TuneConfig(reuse_actors=True, max_concurrent_trials=resources.max_concurrent),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[relay],
                failure_config=tune.FailureConfig(max_failures=resources.retries),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()


class _Relay(tune.Callback):
    def __init__(self, trials: list[Trial], demands: list[Demand], sweep: Sweep) -> None:
        self._trials, self._demands, self._sweep = trials, demands, sweep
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
            raise UserError(self._fatal)

    def on_trial_result(
        self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self._last_heard = time.monotonic()
        if (result["error"] or "").startswith(NO_CUDA):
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
