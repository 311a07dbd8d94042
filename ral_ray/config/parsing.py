"""Turns YAML and KEY=VALUE into typed settings, with a message for each mistake."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from ral_ray.config.section import merge
from ral_ray.errors import UserError
from ral_ray.util.plugins import suggest

Model = TypeVar("Model", bound=BaseModel)

MAX_DEPTH = 50
MAX_VALUES = 100_000  # counted with aliases expanded, since a few lines of those can stand for billions
TAG = "tag:yaml.org,2002:"
# YAML 1.1 would read 1e-3 as text, 010 as eight, 1:30 as ninety and 2026-01-01 as a date.
PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"(?i:true|false|yes|no|on|off)",
    "int": r"[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+|\.inf)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        None: [(TAG + kind, re.compile(f"(?:{pattern})\\Z")) for kind, pattern in PLAIN_VALUES.items()]
    }


def parse_yaml(text: str | bytes, where: str, *models: Any) -> Any:
    """What `models` declare as text stays as written, even if it looks like a number."""
    try:
        loader = _Loader(text)
        if (node := loader.get_single_node()) is None:
            return None
        _prepare(node, _alternatives(models), 0, count())
        return loader.construct_document(node)
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{where}: not valid YAML: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise UserError(f"{where}: nested more than {MAX_DEPTH} levels deep") from None


def parse_overrides(overrides: Sequence[str], *models: Any) -> dict[str, Any]:
    """Nested settings from KEY=VALUE. Only a list, a mapping or a quoted value is read as YAML."""
    settings: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise UserError(f"'{override}' is not KEY=VALUE; write lists without spaces, as in seeds=[0,1]")
        if key.count(".") > MAX_DEPTH:
            raise UserError(f"{key[:40]}...: nested more than {MAX_DEPTH} levels deep")
        types = _alternatives(models)
        for part in key.split("."):
            types = _types_at(types, part)
        value = _typed_value(text, key, types)
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = merge(settings, value)
    return settings


def _typed_value(text: str, key: str, types: list[Any]) -> Any:
    is_collection = text.lstrip().startswith(("[", "{"))
    if _is_text(types):
        is_collection = text.startswith("[") and text.endswith("]") and bool(_types_at(types, 0))
    is_quoted = re.fullmatch(r"'.*'|\".*\"", text)
    is_plain = text != "~" and any(
        re.fullmatch(PLAIN_VALUES[kind], text) for kind in ("null", "bool", "int", "float")
    )
    return parse_yaml(text, key, *types) if is_collection or is_quoted or is_plain else text


def _prepare(node: yaml.Node, types: list[Any], depth: int, visited: Iterator[int]) -> None:
    """Refuses repeated keys and runaway documents, and marks text as text."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if next(visited) > MAX_VALUES:
        raise ValueError(f"it holds more than {MAX_VALUES:,} values")
    if isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            name, line = key.value, key.start_mark.line + 1
            if not isinstance(name, str):
                raise ValueError(f"the key in line {line} is not a name")
            if name in lines:
                raise ValueError(f"the key '{name}' is repeated, in lines {lines[name]} and {line}")
            lines[name] = line
            _prepare(value, types if name == "<<" else _types_at(types, name), depth + 1, visited)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _prepare(item, _types_at(types, 0), depth + 1, visited)
    elif node.tag != f"{TAG}null" and _is_text(types):
        node.tag = f"{TAG}str"


def _is_text(types: list[Any]) -> bool:
    return str in types and not {bool, int, float, Any}.intersection(types)


def _alternatives(annotations: Sequence[Any]) -> list[Any]:
    """The plain types that these annotations allow."""
    found: list[Any] = []
    for annotation in annotations:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Literal:
            found += map(type, arguments)
        elif origin in (Annotated, Union, UnionType):
            found += _alternatives(arguments[:1] if origin is Annotated else arguments)
        elif annotation is not NoneType:
            found.append(annotation)
    return found


def _types_at(types: list[Any], key: str | int) -> list[Any]:
    """Of the value under a key, or of a list's items. Empty where no model says."""
    found = []
    for kind in types:
        if get_origin(kind) in ((list, tuple) if isinstance(key, int) else (dict,)):
            found.append(get_args(kind)[0 if isinstance(key, int) else 1])
        elif field := getattr(kind, "model_fields", {}).get(key):
            found.append(field.annotation)
    return _alternatives(found)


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
