"""Reads an experiment from a YAML file or a preset, with KEY=VALUE overrides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ral_ray.config.parsing import parse_overrides, parse_yaml, validate
from ral_ray.config.section import flatten, merge
from ral_ray.corpus.settings import locate
from ral_ray.errors import UserError
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.trials import Trial, one_of_each_arm, plan_trials
from ral_ray.experiment.tuning import check_search
from ral_ray.util.plugins import suggest

PRESETS = Path(__file__).parents[1] / "presets"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_experiment(source: str, overrides: Sequence[str] = ()) -> Experiment:
    return checked_experiment(read_settings(source, parse_overrides(overrides, Experiment)))


def read_settings(source: str | dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Those of a file, a preset or a dictionary, on top of what it extends and under the changes."""
    if isinstance(source, dict):
        name, settings = "experiment", _extended(dict(source), Path(), ())
    else:
        path = _find(source, Path())
        name, settings = path.stem, _read(path, ())
    settings = merge({"output": f"runs/{name}"} | settings, changes)
    if isinstance(grid := settings.get("grid"), dict):
        for key in flatten(changes).keys() & flatten(grid).keys():
            raise UserError(f"{key}: the grid varies this key; to run one value, write grid.{key}=[VALUE]")
    return settings


def checked_experiment(settings: dict[str, Any]) -> Experiment:
    experiment = validate(Experiment, settings)
    experiment.check_keys()
    check_search(experiment)
    plan_trials(experiment)
    return experiment


def check_files(experiment: Experiment, trials: list[Trial]) -> None:
    """Refuses a missing dataset or policy, without reading either."""
    datasets = {dataset.name: dataset for dataset in experiment.datasets}
    for trial in one_of_each_arm(trials):
        locate(datasets[trial.dataset], trial.data(experiment.data))
        if (policy := getattr(trial.method.agent, "policy", None)) and not Path(policy).is_file():
            raise UserError(f"agent.policy: no such file: {policy}")


def _find(source: str, folder: Path) -> Path:
    for path in (folder / source, PRESETS / f"{source}.yaml"):
        if path.is_file():
            return path.resolve()
    raise UserError(f"no config file or preset '{source}'; {suggest(source, preset_names())}")


def _read(path: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    if path in extended_by:
        raise UserError(f"{path}: extends itself")
    settings = parse_yaml(path.read_bytes(), str(path), Experiment)
    if not isinstance(settings, dict):
        raise UserError(f"{path}: expected keys and values, such as 'datasets: [hpo]'")
    return _extended(settings, path.parent, (*extended_by, path))


def _extended(settings: dict[str, Any], folder: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    if "extends" not in settings:
        return settings
    base = _read(_find(str(settings.pop("extends")), folder), extended_by)
    base.pop("output", None)  # or two configs would write to one folder
    return merge(base, settings)
