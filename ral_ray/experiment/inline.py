"""Turns classes that a script or notebook defines into plug-ins, which other processes can import."""

import dis
import hashlib
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import joblib
from pydantic import BaseModel

from ral_ray.errors import UserError

PACKAGE = "inline"
# A class's digest is part of this text, so that a run notices a change as it would in any plug-in's file.
LOADER = """import pathlib
import pickle

def _load(name, digest):
    return pickle.loads(pathlib.Path(__file__).with_name(name).read_bytes())
"""


def is_inline(value: Any) -> bool:
    """Whether a class or function cannot be imported by its name."""
    return value.__module__ == "__main__" or "<locals>" in value.__qualname__


def plugin_name(kind: type) -> str:
    return f"{PACKAGE}:{kind.__name__}" if is_inline(kind) else f"{kind.__module__}:{kind.__qualname__}"


@contextmanager
def importable(classes: set[type], by_workers: bool) -> Iterator[None]:
    """Holds the classes in a temporary package, which goes to a cluster like any plug-in."""
    inline = {kind.__name__: kind for kind in classes if is_inline(kind)}
    if len(inline) < sum(map(is_inline, classes)):
        raise UserError("two different classes have the same name; rename one")
    if not inline:
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        (package := Path(folder, PACKAGE)).mkdir()
        lines = [f"{name} = _load({name!r}, {digest(kind)!r})" for name, kind in inline.items()]
        (package / "__init__.py").write_text("\n".join([LOADER, *lines]), encoding="utf-8")
        for name, kind in inline.items() if by_workers else ():
            try:
                (package / name).write_bytes(cloudpickle.dumps(kind))
            except Exception as error:  # pickling runs the user's code
                raise UserError(f"{name} uses something that cannot be sent to Ray: {error}") from None
        # Here the package holds the classes themselves. Unpickling would rebind their globals to copies.
        spec = importlib.util.spec_from_file_location(PACKAGE, package / "__init__.py")
        assert spec
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
        vars(sys.modules[PACKAGE]).update(inline)
        path = os.environ.get("PYTHONPATH", "")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, path]))
        try:
            yield
        finally:
            os.environ["PYTHONPATH"] = path
            del sys.modules[PACKAGE]


def digest(kind: type) -> str:
    """Changes with the class's code and the variables that it reads, but not with its place or cell."""
    return hashlib.sha256("\n".join(_parts(kind, set())).encode()).hexdigest()[:16]


def _parts(value: Any, seen: set[int]) -> Iterator[str]:
    inner: list[Any] = []
    if isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, type | FunctionType):
        yield value.__qualname__
        if is_inline(value) and id(value) not in seen:
            seen.add(id(value))
            inner = _members(value) if isinstance(value, type) else _used_by(value)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names}"
        inner = list(value.co_consts)
    elif isinstance(value, list | tuple | dict):
        inner = list(value.items() if isinstance(value, dict) else value)
    elif isinstance(value, set | frozenset):
        inner = sorted(value, key=repr)
    elif wrapped := _wrapped_function(value):
        inner = [wrapped]
    else:
        yield _hash(value)
    for each in inner:
        yield from _parts(each, seen)


def _members(kind: type) -> list[Any]:
    if issubclass(kind, BaseModel):  # settings are compared by their values
        return []
    named = [(name, value) for name, value in vars(kind).items() if not name.startswith(("__", "_abc_"))]
    special = [value for value in vars(kind).values() if isinstance(value, FunctionType)]
    return [*kind.__bases__, *named, *special]


def _used_by(function: FunctionType) -> list[Any]:
    variables = function.__globals__
    read = [variables[name] for name in _names_in(function.__code__) if name in variables]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, *read, *enclosed]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _wrapped_function(value: Any) -> Any:
    if isinstance(value, property):
        return value.fget
    return value.func if isinstance(value, cached_property) else getattr(value, "__wrapped__", None)


def _hash(value: Any) -> str:
    try:
        return str(joblib.hash(value))
    except Exception:  # an open file, a lock and the like have no value to compare
        return type(value).__qualname__
