"""Writes the files in which texts go out to people."""

import json
from pathlib import Path

from ral_ray.campaign import label_studio
from ral_ray.campaign.record import Record
from ral_ray.campaign.returned import read_returned
from ral_ray.campaign.submission import unrecorded
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.corpus.tables.cells import NONE, SKIP
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.errors import UserError
from ral_ray.util.files import write_atomically
from ral_ray.util.spreadsheet import label_cell, to_sheet

SUFFIXES = (".csv", ".xlsx", ".jsonl", ".json")
WIDTHS = {"id": 14, "text": 90, "labels": 30, "suggestions": 30}


def write_batch(file: Path, record: Record, suggestions: dict[int, list[str]]) -> None:
    """A row for each of these texts, with its answer if it has one."""
    answers = {text: SKIP if answer is None else answer for text, answer in record.answers().items()}
    rows = [
        {"id": text_id, "text": text, "labels": answers.get(number), "suggestions": suggestions[number]}
        for number, text_id, text in record.texts(suggestions)
    ]
    match suffix := file.suffix.lower():
        case ".json":
            content = label_studio.tasks(rows)
        case ".jsonl":
            content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
        case _:
            keys = list(record.labels())
            content = to_sheet(suffix, WIDTHS, (_cells(row, keys) for row in rows))
    write_atomically(file, content)


def _cells(row: Row, keys: list[str]) -> list[str]:
    labels = row["labels"]
    answer = label_cell(labels, keys) or NONE if isinstance(labels, list) else labels or ""
    return [row["id"], row["text"], answer, label_cell(row["suggestions"], keys)]


def check_destination(file: Path, record: Record) -> None:
    """An earlier batch may be written over, unless it holds answers that the record lacks."""
    if file.suffix.lower() not in SUFFIXES:
        raise UserError(f"{file}: a batch is written as .csv, .xlsx, .jsonl, or .json for Label Studio")
    if not file.exists() or (file.is_file() and not file.stat().st_size):
        return
    try:
        table = Table(file, DatasetConfig(path=str(file)))
        is_batch = any("suggestions" in row or label_studio.is_task(row) for row in table.sample)
        returned = read_returned(table, record) if is_batch else None
    except UserError:
        returned = None
    if returned is None:
        raise UserError(f"{file} exists, and cannot be read as a batch of this campaign; choose another name")
    if unrecorded(returned, record.history()):
        raise UserError(
            f"{file} holds answers that were not submitted, or were corrected since; "
            "submit it, or choose another name"
        )
