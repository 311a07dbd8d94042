"""Reads the answers in a file that comes back."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ral_ray.campaign import label_studio
from ral_ray.campaign.labels import KnownLabels, as_answer, nearest
from ral_ray.campaign.record import Answer, Record
from ral_ray.corpus.rows import text_hash
from ral_ray.corpus.tables.cells import CellError, as_text, is_blank
from ral_ray.corpus.tables.names import ID_NAMES, LABEL_NAMES
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError
from ral_ray.util.spreadsheet import spellings


@dataclass
class Returned:
    """What a file says. Texts go by their number in the record."""

    answers: dict[int, Answer] = field(default_factory=dict)
    unanswered: int = 0


def read_returned(table: Table, record: Record) -> Returned:
    known = KnownLabels(record.labels(), table.dataset.label_separator)
    as_row, returned = _row_reader(table), Returned()

    def take(cells: Row) -> None:
        row = as_row(cells)
        keys = known.parse(row["labels"])
        if keys is None and is_blank(row["id"]):  # a note below the table
            return
        number = _number(as_text(row["id"]), row["text"], record)
        if keys is None:
            returned.unanswered += 1
        elif returned.answers.get(number) is None:  # labels win over a skip of the same text
            returned.answers[number] = as_answer(keys)
        elif as_answer(keys) not in (None, returned.answers[number]):
            raise CellError(f"an earlier row has another answer for id {examples([as_text(row['id'])])}")

    for _ in table.map(take):
        pass
    return returned


def _row_reader(table: Table) -> Callable[[Row], Row]:
    """Gives each row the keys `id`, `text` and `labels`."""
    if not table.sample:
        raise UserError(f"{table.file}: there are no rows; was it saved or exported in full?")
    if label_studio.is_task(table.sample[0]):
        return label_studio.as_row
    if "annotation_id" in table.columns:
        raise UserError(f"{table.file}: this export of Label Studio omits skipped tasks; export as JSON")
    chosen = table.dataset.columns
    ids = [table.require(chosen.id)] if chosen.id else table.find(ID_NAMES) or [table.require("id")]
    named = chosen.label_column("")
    labels = [table.require(named)] if named else table.find(LABEL_NAMES) or [table.require("labels")]
    text = next(iter(table.find(["text"])), "")
    return lambda row: {"id": row.get(ids[0]), "text": row.get(text), "labels": row.get(labels[0])}


def _number(text_id: str, text: object, record: Record) -> int:
    """The text is a check on the id, since a spreadsheet program may have made 7 of 007."""
    written = spellings(text.strip()) if isinstance(text, str) else []
    holders = [number for spelling in written if (number := record.number_of_hash(text_hash(spelling)))]
    printable = text_id.encode(errors="replace").decode()
    numbers = [number for spelling in spellings(printable) if (number := record.number_of_id(spelling))]
    if fitting := [number for number in numbers if number in holders or not holders]:
        return fitting[0]
    if holders:
        problem = "belongs to another text" if numbers else "is unknown"
        raise CellError(
            f"the id {examples([text_id])} {problem}; the nearest is {record.texts(holders)[0].id!r}, "
            "which has this text (spreadsheets change ids that look like numbers, except in .xlsx batches)"
        )
    raise CellError(f"unknown id {examples([text_id])}; the nearest is {nearest(text_id, record.ids())!r}")
