"""Where a sweep stands, from its files alone, so that any shell can ask while it runs."""

import time
from datetime import timedelta

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ral_ray.corpus.wording import counted
from ral_ray.errors import UserError
from ral_ray.experiment.folder import MANIFEST, RunFolder
from ral_ray.experiment.usage import Attempt, describe_load, summarise_usage

ROWS_SHOWN = 40


def describe_status(folder: RunFolder) -> RenderableType:
    if (manifest := folder.manifest()) is None:
        raise UserError(f"{folder.store.address} is not a run's output: it has no {MANIFEST}")
    rows: dict[str, list[list[str]]] = {"failed": [], "started": [], "finished": [], "waiting": []}
    failures, saved_at, attempts = [], [], []
    for record in folder.records(manifest.trials):
        trial, error = record.trial, None if record.finished else folder.error(record.trial)
        state = (
            "finished"
            if record.finished
            else "failed"
            if error
            else "started"
            if record.rounds
            else "waiting"
        )
        goal = trial.labels_wanted(manifest.corpora[trial.corpus].texts["pool"]) * trial.method.episodes
        row = [trial.name, state, f"{record.labels_acquired} of {goal}"]
        if record.rounds:
            last = record.rounds[-1]
            row += [f"{last.validation_macro_f1:.3f}", f"{last.macro_f1:.3f}", last.device]
            saved_at.append(last.finished_at)
        if record.attempts:
            row += _usage(record.attempts)
            attempts += record.attempts
        rows[state].append(row)
        if error:
            failures.append(f"{trial.name}: {error.splitlines()[-1]}")
    headings = "State", "Labels", "Validation\nF1", "Test\nF1", "Device", "GB", "Waited"
    table = Table(Column("Trial", overflow="fold"), *headings, box=None, padding=(0, 1, 0, 0))
    for row in [row for alike in rows.values() for row in alike][:ROWS_SHOWN]:
        table.add_row(*map(Text, row))
    counts = ", ".join(f"{len(alike)} {state}" for state, alike in rows.items() if alike)
    lines = [f"{counted(len(manifest.trials), 'trial')}: {counts}."]
    if saved_at:
        lines.append(
            f"The last round ended {timedelta(seconds=round(max(time.time() - max(saved_at), 0)))} ago."
        )
    if load := describe_load(attempts):
        lines.append(load)
    return Group(table, *map(Text, [*failures[:ROWS_SHOWN], *lines]))


def _usage(attempts: list[Attempt]) -> list[str]:
    used = summarise_usage(attempts)
    on_gpu = f" + {gpu:.1f} GPU" if (gpu := used["peak_gpu_memory_gb"]) else ""
    return [f"{used['peak_memory_gb']:.1f}{on_gpu}", str(timedelta(seconds=round(used["waiting_seconds"])))]
