"""Turns YAML and KEY=VALUE into typed settings, with a message for each mistake."""

from collections.abc import Sequence
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from ral_ray.config.section import merge
from ral_ray.errors import UserError
from ral_ray.util.plugins import suggest

Model = TypeVar("Model", bound=BaseModel)


def parse_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise UserError(f"'{override}' is not KEY=VALUE; write lists without spaces, as in seeds=[0,1]")
        value = parse_yaml(text, key)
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


def parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise UserError(f"{where}: not valid YAML: {' '.join(str(error).split())}") from None
