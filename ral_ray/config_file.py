"""Reads an experiment from a YAML file or a preset, with KEY=VALUE overrides."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from ral_ray.config import Experiment, Variant, merge
from ral_ray.corpus.settings import locate
from ral_ray.errors import UserError
from ral_ray.plugins import suggest
from ral_ray.trials import plan_trials, plugin_modules

PRESETS = Path(__file__).parent / "presets"

Model = TypeVar("Model", bound=BaseModel)


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_experiment(source: str, overrides: Sequence[str] = ()) -> Experiment:
    path = _find(source, Path())
    settings = merge({"output": f"runs/{path.stem}"} | _read(path, ()), parse_overrides(overrides))
    experiment = validate(Experiment, settings)
    for name, variant in experiment.variants.items():
        validate(Variant, variant, f"variants.{name}.")
    plan_trials(experiment)
    return experiment


def check_files(experiment: Experiment) -> None:
    """Refuses a missing dataset, policy or plug-in, without reading any of them."""
    for dataset in experiment.datasets:
        locate(dataset, experiment.data)
    for method in map(experiment.method, experiment.strategies):
        if method.learns and method.agent.policy and not Path(method.agent.policy).is_file():
            raise UserError(f"agent.policy: no such file: {method.agent.policy}")
    for module in plugin_modules(experiment):
        if not module or find_spec(module) is None:
            raise UserError(f"no module named '{module}' in the working folder or the environment")


def parse_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise UserError(f"'{override}' is not KEY=VALUE; write lists without spaces, as in seeds=[0,1]")
        value = _parse(text, key)
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = merge(settings, value)
    return settings


def validate(model: type[Model], settings: dict[str, Any], prefix: str = "") -> Model:
    try:
        return model.model_validate(settings)
    except ValidationError as invalid:
        # A mistyped key also shows up as a missing one, and the typing mistake is the cause.
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        key = prefix + ".".join(map(str, error["loc"]))
        if error["type"] == "extra_forbidden":
            hint = suggest(str(error["loc"][-1]), _section_at(model, error["loc"][:-1]).model_fields)
            raise UserError(f"unknown key '{key}'; {hint}") from None
        message = error["msg"].removeprefix("Value error, ")
        raise UserError(f"{key}: {message}" if key else message) from None


def _section_at(model: type[BaseModel], location: Sequence[int | str]) -> type[BaseModel]:
    for part in location:
        if isinstance(part, str):
            annotation: Any = model.model_fields[part].annotation
            model = next(iter(get_args(annotation)), annotation)
    return model


def _find(source: str, folder: Path) -> Path:
    for path in (folder / source, PRESETS / f"{source}.yaml"):
        if path.is_file():
            return path.resolve()
    raise UserError(f"no config file or preset '{source}'; {suggest(source, preset_names())}")


def _read(path: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    if path in extended_by:
        raise UserError(f"{path}: extends itself")
    settings = _parse(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise UserError(f"{path}: expected keys and values, such as 'datasets: [hpo]'")
    if "extends" not in settings:
        return settings
    base = _read(_find(str(settings.pop("extends")), path.parent), (*extended_by, path))
    base.pop("output", None)  # or two configs would write to one folder
    return merge(base, settings)


def _parse(text: str | bytes, where: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise UserError(f"{where}: not valid YAML: {' '.join(str(error).split())}") from None
