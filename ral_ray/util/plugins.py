"""Finds a class by its registered name or as `module:Class`, importing it only when needed."""

import pkgutil
import traceback
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from ral_ray.errors import UserError, describe_error, is_users_file


def is_plugin(name: str) -> bool:
    return ":" in name


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest match, or else all choices."""
    choices = sorted(known)
    nearest = get_close_matches(name, choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"


def require_known(name: str, what: str, known: Iterable[str]) -> None:
    if name not in known and not is_plugin(name):
        raise UserError(f"unknown {what} '{name}'; {suggest(name, known)}")


def load_class(name: str, registry: Mapping[str, str]) -> Any:
    try:
        return pkgutil.resolve_name(registry.get(name, name))
    except Exception as error:  # importing runs the user's code
        if isinstance(error, ModuleNotFoundError) and f"{name}.".replace(":", ".").startswith(
            f"{error.name}."
        ):
            raise UserError(
                f"no module named '{error.name}' in the working folder or the environment"
            ) from None
        ran = any(is_users_file(frame.filename) for frame in traceback.extract_tb(error.__traceback__))
        raise UserError(f"cannot load '{name}': {describe_error(error) if ran else error}") from None
