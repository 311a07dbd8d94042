"""Adds an experiment to a run's folder, unless that would mix results that cannot be compared."""

import platform
import uuid
from importlib.metadata import PackageNotFoundError, version
from pathlib import PurePosixPath
from typing import Any

from ral_ray.config.section import flatten
from ral_ray.corpus.summary import CorpusSummary
from ral_ray.errors import UserError
from ral_ray.experiment.config import STRATEGIES, Experiment
from ral_ray.experiment.folder import Manifest, RunFolder
from ral_ray.experiment.trials import Trial, plan_trials

PACKAGES = ("ral-ray", "ray", "torch", "transformers", "scikit-learn", "numpy", "mlflow")
RESULT_FILES = {"curves.csv", "picks.csv", "report.html"}


def started_trials(folder: RunFolder, experiment: Experiment) -> list[Trial]:
    """The folder's trials that have results. Refuses an experiment whose settings differ from theirs."""
    earlier = folder.manifest()
    if earlier is None:
        if clash := RESULT_FILES & set(folder.store.names()):
            raise UserError(f"output: {folder.store.address} holds a {clash.pop()} that is not from ral-ray")
        return []
    started = [record.trial for record in folder.records(earlier.trials) if record.rounds]
    if started:
        before = Experiment.model_validate(earlier.config)
        _require_same(folder, _shared_settings(before), _shared_settings(experiment))
    for trial in {trial.strategy: trial for trial in started}.values():
        # A variant that the config no longer defines gets no new trials, so nothing can clash with it.
        if trial.strategy in (*STRATEGIES, *experiment.strategies, *experiment.variants):
            _require_same(folder, trial.method.in_effect(), experiment.method(trial.strategy).in_effect())
    return started


def update_manifest(folder: RunFolder, experiment: Experiment, corpora: dict[str, CorpusSummary]) -> Manifest:
    earlier, started = folder.manifest(), started_trials(folder, experiment)
    kept = {trial.dataset: earlier.corpora[trial.dataset] for trial in started if earlier}
    for name in kept.keys() & corpora.keys():
        if kept[name].fingerprint != corpora[name].fingerprint:
            raise UserError(
                f"datasets: '{name}' is not the data behind {folder.store.address}; set another output"
            )
    manifest = Manifest(
        id=earlier.id if earlier else uuid.uuid4().hex,
        name=PurePosixPath(folder.store.address).name,
        config=experiment.model_dump(mode="json"),
        versions=_versions(),
        corpora=kept | corpora,
        trials=list({trial.folder: trial for trial in (*started, *plan_trials(experiment))}.values()),
    )
    folder.write_manifest(manifest)
    return manifest


def _shared_settings(experiment: Experiment) -> dict[str, Any]:
    return experiment.method("random").in_effect() | {"data": experiment.data.model_dump(exclude={"root"})}


def _require_same(folder: RunFolder, before: dict[str, Any], now: dict[str, Any]) -> None:
    before, now = flatten(before), flatten(now)
    for key in before | now:
        if before.get(key) != now.get(key):
            raise UserError(
                f"{key} is {now.get(key)}, but {folder.store.address} holds results for {before.get(key)}; "
                "set another output"
            )


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:  # a cluster runs the uploaded source without installing it
            versions[package] = "not installed"
    return versions
