"""Finds a class by its registered name or as `module:Class`, importing it only when needed."""

import pkgutil
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from ral_ray.errors import UserError


def is_plugin(name: str) -> bool:
    return ":" in name


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest match, or else all choices."""
    choices = sorted(known)
    nearest = get_close_matches(name, choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"


def load_class(name: str, registry: Mapping[str, str]) -> Any:
    try:
        return pkgutil.resolve_name(registry.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"cannot load '{name}': {error}") from error
