"""Reads an experiment from a YAML file or a preset, with KEY=VALUE overrides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ral_ray.config.parsing import parse_overrides, parse_yaml, validate
from ral_ray.config.section import flatten, merge
from ral_ray.corpus.settings import locate
from ral_ray.errors import UserError
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.trials import plan_trials
from ral_ray.util.plugins import suggest

PRESETS = Path(__file__).parents[1] / "presets"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_experiment(source: str, overrides: Sequence[str] = ()) -> Experiment:
    path = _find(source, Path())
    changes = parse_overrides(overrides, Experiment)
    experiment = validate(Experiment, merge({"output": f"runs/{path.stem}"} | _read(path, ()), changes))
    for key in flatten(changes).keys() & experiment.grid.keys():
        raise UserError(f"{key}: the grid varies this key; to run one value, write grid.{key}=[VALUE]")
    experiment.check_keys()
    plan_trials(experiment)
    return experiment


def check_files(experiment: Experiment) -> None:
    """Refuses a missing dataset or policy, without reading either."""
    datasets = {dataset.name: dataset for dataset in experiment.datasets}
    for trial in plan_trials(experiment):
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
    if "extends" not in settings:
        return settings
    base = _read(_find(str(settings.pop("extends")), path.parent), (*extended_by, path))
    base.pop("output", None)  # or two configs would write to one folder
    return merge(base, settings)
