"""Writes the files in which texts go out to people."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ral_ray.campaign import guide, label_studio
from ral_ray.campaign.record import Record
from ral_ray.campaign.returned import ANSWERED_BY, REASON, read_returned
from ral_ray.campaign.review import Doubt
from ral_ray.campaign.submission import unrecorded
from ral_ray.campaign.verdicts import Verdict, verdicts
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.corpus.tables.cells import NONE, SKIP
from ral_ray.corpus.tables.exports import is_task
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError
from ral_ray.util.files import check_output, output_file
from ral_ray.util.spreadsheet import label_cell, to_sheet

SUFFIXES = (".csv", ".xlsx", ".jsonl")
WIDTHS = {"id": 14, "text": 90}


def write_batch(file: Path, record: Record, suggestions: Mapping[int, list[str]]) -> None:
    _write(file, record, {text: {"labels": None, "suggestions": keys} for text, keys in suggestions.items()})


def write_answers(file: Path, record: Record, found: Mapping[int, Verdict]) -> None:
    """A disputed text has no labels here."""
    blank: Row = {"suggestions": []} if file.suffix.lower() == ".jsonl" else {}
    cells = {
        text: {"labels": SKIP if now.labels is None and not now.disputed else now.labels}
        | blank
        | {ANSWERED_BY: now.who_said_what() if now.disputed else now.authors()}
        for text, now in found.items()
    }
    _write(file, record, cells)


def write_review(file: Path, record: Record, doubts: Sequence[Doubt]) -> None:
    """The column of labels is left for the decision, so a row that nobody has looked at confirms nothing."""
    found = verdicts(record.history())
    cells = {
        text: {"labels": None, ANSWERED_BY: found[text].who_said_what(), REASON: reason}
        for text, _, reason in doubts
    }
    _write(file, record, cells)


def _write(file: Path, record: Record, cells: Mapping[int, Row]) -> None:
    rows = [{"id": text_id, "text": text} | cells[number] for number, text_id, text in record.texts(cells)]
    match suffix := file.suffix.lower():
        case ".json":
            content = label_studio.tasks(rows)
        case ".jsonl":
            content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
        case _:
            keys, widths = list(record.labels()), {column: WIDTHS.get(column, 30) for column in rows[0]}
            content = to_sheet(suffix, widths, (_cells(row, keys) for row in rows), guide.sheets(record))
    with output_file(file, partial(_unsaved, file, record)) as written:
        written.write(content)


def _cells(row: Row, keys: list[str]) -> list[str]:
    row = row | {"labels": NONE} if row["labels"] == [] else row
    return [label_cell(cell, keys) if isinstance(cell, list) else cell or "" for cell in row.values()]


def check_destination(file: Path, record: Record, label_studio: bool = True) -> None:
    if file.suffix.lower() not in SUFFIXES + (".json",) * label_studio:
        more = ", or as .json for Label Studio" * label_studio
        raise UserError(f"{file}: this is written as .csv, .xlsx or .jsonl{more}")
    check_output(file, partial(_unsaved, file, record))


def _unsaved(file: Path, record: Record) -> str | None:
    """A batch that somebody has worked on may be replaced once the record has all that they typed."""
    try:
        table = Table(file, DatasetConfig(path=str(file)))
        is_ours = any("suggestions" in row or ANSWERED_BY in row or is_task(row) for row in table.sample)
        returned = read_returned(table, record) if is_ours else None
    except UserError:
        returned = None
    if returned is None:
        return "exists, and cannot be read as a batch of this campaign"
    if unrecorded(returned, record.history()):
        return "holds answers that were not submitted, or were corrected since"
    return f"holds more than a batch, such as {examples(returned.unread)}" if returned.unread else None
