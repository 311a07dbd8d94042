"""Adds an experiment to a run's folder, unless that would mix results that cannot be compared."""

import platform
import time
import uuid
from importlib.metadata import PackageNotFoundError, version
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ral_ray.config.section import flatten, merge, nest
from ral_ray.config.trial import Method, as_in_version_1
from ral_ray.corpus.summary import CorpusSummary
from ral_ray.errors import UserError
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.folder import Manifest, RunFolder
from ral_ray.experiment.origin import choices_of, origin_of
from ral_ray.experiment.rounds import FORMAT
from ral_ray.experiment.trials import Trial, plan_trials
from ral_ray.strategies.registry import resolve, strategy_class

PACKAGES = ("ral-ray", "ray", "torch", "transformers", "scikit-learn", "numpy", "mlflow")
RESULT_FILES = ("curves.csv", "picks.csv", "report.html", "tables/comparison.csv")


class Traced(NamedTuple):
    planned: list[Trial]  # with their choices and origins
    outdated: list[Trial]  # started, from other origins


def as_begun(folder: RunFolder, experiment: Experiment) -> Experiment:
    """A run keeps the defaults of the version that began it, for the settings that its config leaves open."""
    earlier = folder.manifest()
    if not (earlier and earlier.begun_in == 1 and _started(folder, earlier)):
        return experiment
    return Experiment.model_validate(as_in_version_1(experiment.model_dump(exclude_unset=True)))


def check_settings(folder: RunFolder, experiment: Experiment) -> None:
    """Refuses an experiment that differs from the folder's results in a setting that they depend on."""
    if (earlier := folder.manifest()) is None:
        if clash := [name for name in RESULT_FILES if folder.store.read(name) is not None]:
            raise UserError(f"output: {folder.store.address} holds a {clash.pop()} that is not from ral-ray")
        return
    started = _started(folder, earlier)
    if started and (before := list(earlier.config.get("grid", {}))) != list(experiment.grid):
        raise UserError(
            f"grid: {folder.store.address} holds results for the keys {before}. A grid can gain values, "
            "but not gain or lose keys; set another output"
        )
    for trial in {(trial.strategy, trial.cell_name): trial for trial in started}.values():
        now, config = experiment.at(trial.cell), merge(earlier.config, nest(trial.cell))
        _require_same(folder, _shared_settings(config), _shared_settings(now.model_dump()))
        # A strategy that the config no longer names gets no new trials, so nothing can clash with it.
        if trial.strategy in experiment.strategies and not _superseded(
            trial, own := now.method(trial.strategy)
        ):
            _require_same(folder, resolve(trial.method).in_effect(), own.in_effect())


def traced_trials(
    folder: RunFolder, trials: list[Trial], rerun: bool, corpora: dict[str, CorpusSummary] | None = None
) -> Traced:
    """Until the `corpora` have been read, what depends on them stays open."""
    earlier, planned = folder.manifest(), list(trials)
    started = _started(folder, earlier) if earlier else []
    known = {key: value for trial in started for key, value in trial.origin.items()}
    chosen = {trial.arm: trial.chosen for trial in started if not rerun}
    origins: dict[tuple[str, ...], dict[str, str]] = {}
    for position, trial in enumerate(planned):
        if (key := trial.arm) not in chosen:
            chosen[key] = choices_of(trial.method, corpora[trial.corpus]) if corpora else {}
        trial = trial.model_copy(update={"chosen": chosen[key]})
        if key not in origins:
            origins[key] = origin_of(trial.pinned_method, known)
        planned[position] = trial.model_copy(update={"origin": origins[key]})
    now = {key: value for origin in origins.values() for key, value in origin.items()}
    changes = {
        trial.folder: [key for key, was in _origin(trial).items() if now.get(key, was) != was]
        for trial in started
    }
    outdated = [trial for trial in started if changes[trial.folder]]
    if outdated and not rerun:
        raise UserError(
            f"the {changes[outdated[0].folder][0]} has changed since {len(outdated)} of the trials in "
            f"{folder.store.address} ran; "
            "undo that, set another output, or add --rerun to run those trials again"
        )
    return Traced(planned, outdated)


def update_manifest(
    folder: RunFolder, experiment: Experiment, corpora: dict[str, CorpusSummary], rerun: bool = False
) -> Manifest:
    check_settings(folder, experiment)
    traced = traced_trials(folder, plan_trials(experiment), rerun, corpora)
    return write_manifest(folder, experiment, corpora, traced)


def write_manifest(
    folder: RunFolder, experiment: Experiment, corpora: dict[str, CorpusSummary], traced: Traced
) -> Manifest:
    earlier, (planned, outdated) = folder.manifest(), traced
    started = [trial for trial in _started(folder, earlier) if trial not in outdated] if earlier else []
    kept = {trial.corpus: earlier.corpora[trial.corpus] for trial in started if earlier}
    for name in kept.keys() & corpora.keys():
        if kept[name].fingerprint != corpora[name].fingerprint:
            raise UserError(
                f"datasets: '{name}' is not the data behind {folder.store.address}; set another output"
            )
    replaced = time.strftime("replaced/%Y-%m-%d-%H%M%S")
    for trial in outdated:
        folder.set_aside(trial, replaced)
    trials = {trial.folder: trial for trial in (*started, *planned)}
    # The tables follow this order, so it must not depend on which trials had begun when a run stopped.
    in_order = {
        it.folder: trials[it.folder] for it in (earlier.trials if earlier else ()) if it.folder in trials
    }
    manifest = Manifest(
        begun_in=earlier.begun_in if earlier and (started or outdated) else FORMAT,
        id=earlier.id if earlier else uuid.uuid4().hex,
        name=PurePosixPath(folder.store.address).name,
        config=experiment.model_dump(mode="json"),
        versions=_versions(),
        corpora=kept | corpora,
        trials=list((in_order | trials).values()),
    )
    folder.write_manifest(manifest)
    return manifest


def _started(folder: RunFolder, manifest: Manifest) -> list[Trial]:
    return [trial for trial in manifest.trials if "trial.json" in folder.store.names(trial.folder)]


def _origin(trial: Trial) -> dict[str, str]:
    """Version 1 recorded none. Its methods were all at 1; its models and plug-ins are taken on trust."""
    if trial.origin:
        return trial.origin
    method = trial.method
    rankers = getattr(
        method.agent, {"ral": "rankers", "ral-plus": "plus_rankers"}.get(method.strategy, "-"), []
    )
    return {
        f"method {name}": "1" for name in (method.strategy, *rankers, *(c.kind for c in method.classifiers))
    }


def _superseded(trial: Trial, now: Method) -> bool:
    """By a newer version of its strategy, whose settings may differ. `traced_trials` refuses or reruns it."""
    latest = str(strategy_class(now.strategy).version)
    return trial.method.strategy == now.strategy and _origin(trial)[f"method {now.strategy}"] != latest


def _shared_settings(config: dict[str, Any]) -> dict[str, Any]:
    """What all strategies of a sweep share, so that they can be compared."""
    shared = {key: config[key] for key in ("initial_size", "budget", "classifier", "final_classifier")}
    data = {key: value for key, value in config["data"].items() if key != "root"}
    return resolve(Method(strategy="random", **shared)).in_effect() | {"data": data}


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
