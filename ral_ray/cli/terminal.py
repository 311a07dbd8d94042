"""What the commands share: the console, KEY=VALUE settings and the display of progress."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich.console import Console

from ral_ray.errors import UserError
from ral_ray.util.plugins import suggest

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

Settings = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings, as in encoding=cp1252")
]


def parsed(settings: list[str] | None, *other_keys: str) -> dict[str, Any]:
    """The keys of a dataset, which say how to read a file, and those that the command has besides."""
    from pydantic import create_model

    from ral_ray.config.parsing import parse_overrides
    from ral_ray.corpus.settings import DataConfig, DatasetConfig

    found = parse_overrides(settings or (), DatasetConfig, create_model("Keys", data=(DataConfig, ...)))
    known = {*DatasetConfig.model_fields, *other_keys} - {"path"}
    for key in found.keys() - known:
        hint = f"did you mean 'columns.{key}'?" if key in ("id", "text", "labels") else suggest(key, known)
        raise UserError(f"unknown key '{key}'; {hint}")
    return found


@contextmanager
def embedding_progress() -> Iterator[Callable[[int, int], None]]:
    """A live bar on a terminal, and a line now and then in a log. Both go to standard error."""
    from rich.progress import Progress

    from ral_ray.experiment.progress import SECONDS_BETWEEN_LINES

    errors = Console(stderr=True)
    bar = Progress(console=errors, transient=True, redirect_stdout=False)
    task, last_line = bar.add_task("Preparing the texts"), time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last_line
        if errors.is_terminal:
            bar.start()
            bar.update(task, completed=done, total=total)
        elif time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            errors.print(f"Preparing the texts: {done:,} of {total:,}")
            last_line = time.monotonic()

    try:
        yield report
    finally:
        if errors.is_terminal:
            bar.stop()
