"""Writes the files in which texts go out to people."""

import json
from functools import partial
from pathlib import Path

from ral_ray.campaign import guide, label_studio
from ral_ray.campaign.record import Record
from ral_ray.campaign.returned import read_returned
from ral_ray.campaign.submission import unrecorded
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.corpus.tables.cells import NONE, SKIP
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError
from ral_ray.util.files import Ledger, LocalFiles, check_output, output_file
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
            # Under a heading with nothing below it, the overflow of an unquoted CSV cell would go unseen.
            widths = dict(list(WIDTHS.items())[: 3 if suggestions.keys() <= answers.keys() else 4])
            keys = list(record.labels())
            cells = (_cells(row, keys)[: len(widths)] for row in rows)
            content = to_sheet(suffix, widths, cells, guide.sheets(record))
    with output_file(file, partial(_unsaved, file, record)) as written:
        written.write(content)


def _cells(row: Row, keys: list[str]) -> list[str]:
    labels = row["labels"]
    answer = label_cell(labels, keys) or NONE if isinstance(labels, list) else labels or ""
    return [row["id"], row["text"], answer, label_cell(row["suggestions"], keys)]


def check_destination(file: Path, record: Record) -> None:
    if file.suffix.lower() not in SUFFIXES:
        raise UserError(f"{file}: a batch is written as .csv, .xlsx, .jsonl, or .json for Label Studio")
    check_output(file, partial(_unsaved, file, record))


def _unsaved(file: Path, record: Record) -> str | None:
    """A batch that somebody has worked on may be replaced once the record has all that they typed."""
    try:
        table = Table(file, DatasetConfig(path=str(file)))
        is_batch = any("suggestions" in row or label_studio.is_task(row) for row in table.sample)
        was_ours = file.name in Ledger(LocalFiles(file.parent)).digests
        returned = read_returned(table, record) if is_batch or was_ours else None
    except UserError:
        returned = None
    if returned is None:
        return "exists, and cannot be read as a batch of this campaign"
    if unrecorded(returned, record.history()):
        return "holds answers that were not submitted, or were corrected since"
    return f"holds more than a batch, such as {examples(returned.unread)}" if returned.unread else None
