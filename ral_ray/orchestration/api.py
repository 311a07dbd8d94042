"""`ral_ray.run`: a sweep from Python, with data frames for files and classes for plug-ins."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from rich.console import Console
from threadpoolctl import threadpool_limits

from ral_ray.config.section import merge
from ral_ray.errors import UserError
from ral_ray.experiment.config_file import checked_experiment, read_settings
from ral_ray.experiment.inline import importable, plugin_name
from ral_ray.experiment.store import Store
from ral_ray.orchestration.run import run_experiment
from ral_ray.reporting.results import Results, load_results
from ral_ray.util.files import write_atomically


def run(
    config: str | os.PathLike[str] | Mapping[str, Any],
    *,
    local: bool = False,
    rerun: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Results:
    """Runs a sweep, or resumes it, and returns its results.

    config: a YAML file, a preset's name, or a dictionary of the same keys. A data frame may stand for a
        dataset's path, and a class for its `module:Class` name
    local: run in this process and without Ray, with the same results
    rerun: replace the trials whose model or code has changed, which is otherwise refused
    quiet: print nothing
    settings: keys that override those of `config`, as in `seeds=[0]` or `output="runs/mine"`
    """
    if not local and (ray := sys.modules.get("ray")) and ray.is_initialized():
        raise UserError(
            "Ray is already running in this process; call ray.shutdown() first, or pass local=True"
        )
    classes: set[type] = set()
    source = _plain(config, classes) if isinstance(config, Mapping) else os.fspath(config)
    given = read_settings(source, _plain(settings, classes))
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=quiet)
    with tempfile.TemporaryDirectory() as scratch, importable(classes, not local), _same_threads_after():
        store = Store(str(given["output"]))
        given = _with_frames_saved(given, Path(store.address if store.is_local else scratch, "data"))
        experiment = checked_experiment(_with_short_names(given, classes))
        run_experiment(experiment, console, local, rerun)
    return load_results(experiment.output)


def _plain(value: Any, classes: set[type]) -> Any:
    """What YAML could hold, but for the data frames. Collects the classes that it names."""
    if isinstance(value, type):
        classes.add(value)
        return plugin_name(value)
    if isinstance(value, Mapping):
        return {_plain(key, classes): _plain(each, classes) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(each, classes) for each in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _with_short_names(settings: dict[str, Any], classes: set[type]) -> dict[str, Any]:
    """A class that is a strategy goes by its own name in the results."""
    if not isinstance(strategies := settings.get("strategies"), list):
        return settings
    short = {plugin_name(kind): kind.__name__ for kind in classes if plugin_name(kind) in strategies}
    for name in set(short.values()) & set(settings.get("variants") or ()):
        raise UserError(f"variants: '{name}' is also the name of a class in strategies")
    variants = {name: {"strategy": plugin} for plugin, name in short.items()}
    named = [short.get(name, name) if isinstance(name, str) else name for name in strategies]
    return merge({"variants": variants}, settings | {"strategies": named})


def _with_frames_saved(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The run keeps a copy of each frame, from which a trial's model can be exported later."""
    if not isinstance(datasets := settings.get("datasets"), list):
        return settings
    saved = []
    for entry in datasets:
        entry = {"path": entry} if isinstance(entry, pd.DataFrame) else entry
        if isinstance(entry, dict) and isinstance(frame := entry.get("path"), pd.DataFrame):
            try:
                content = frame.rename(columns=str).reset_index(drop=not any(frame.index.names)).to_parquet()
            except (pa.ArrowException, ValueError) as error:
                raise UserError(f"datasets: the data frame is no table: {error}") from None
            file = folder / f"{hashlib.sha256(content).hexdigest()[:16]}.parquet"
            write_atomically(file, content)
            entry = {"name": "data"} | entry | {"path": str(file)}
        saved.append(entry)
    return settings | {"datasets": saved}


@contextmanager
def _same_threads_after() -> Iterator[None]:
    """A local run limits the threads of this process, which the caller goes on using."""
    import torch

    threads, variable = torch.get_num_threads(), os.environ.get("OMP_NUM_THREADS")
    try:
        with threadpool_limits():
            yield
    finally:
        torch.set_num_threads(threads)
        os.environ.pop("OMP_NUM_THREADS", None)
        os.environ.update({"OMP_NUM_THREADS": variable} if variable else {})
