"""Reads the answers in a file that comes back. Whatever else was typed into it is refused or reported."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal
from typing import Literal

from ral_ray.campaign import guide, label_studio
from ral_ray.campaign.labels import KnownLabels, as_answer, nearest
from ral_ray.campaign.record import Answer, Record
from ral_ray.campaign.verdicts import NOBODY
from ral_ray.corpus.files import lines_of, open_text
from ral_ray.corpus.rows import text_hash
from ral_ray.corpus.settings import split_suffix
from ral_ray.corpus.tables.cells import CellError, as_mark, as_text, is_blank, normalised
from ral_ray.corpus.tables.exports import is_task
from ral_ray.corpus.tables.grids import DELIMITERS
from ral_ray.corpus.tables.names import ID_NAMES, LABEL_NAMES
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError
from ral_ray.util.spreadsheet import as_workbook_text, label_cell, spellings, workbook_cells

ANSWERED_BY, REASON = "answered by", "reason"
MOST_MISTAKES = 50  # a file with more is the wrong file, and each "nearest" takes time to find


@dataclass
class Returned:
    """What a file says. Texts go by their number in the record."""

    kind: Literal["batch", "answers", "review", "other"]  # by the columns that ral-ray gave it
    answers: dict[int, Answer] = field(default_factory=dict)
    unanswered: int = 0
    unread: list[str] = field(default_factory=list)  # notes and other cells that are no part of a batch


def read_returned(table: Table, record: Record) -> Returned:
    """Raises one error with all of the file's mistakes."""
    reader, mistakes = _Reader(table, record), []
    for line, row in table.numbered_rows():
        mistakes += [f"{table.file}, row {line}: {mistake}" for mistake in reader.take(row)]
        if len(mistakes) >= MOST_MISTAKES:
            raise UserError("\n".join([*mistakes, "Read no further. Nothing was recorded."]))
    if len(mistakes) > 1:
        mistakes = [f"{counted(len(mistakes), 'mistake')}, so nothing was recorded:", *mistakes]
    if mistakes:
        raise UserError("\n".join(mistakes))
    reader.returned.unread += _outside_the_table(table, record)
    return reader.returned


class _Reader:
    def __init__(self, table: Table, record: Record) -> None:
        if not table.sample:
            raise UserError(f"{table.file}: there are no rows; was it saved or exported in full?")
        if "annotation_id" in table.columns:
            raise UserError(f"{table.file}: this export of Label Studio omits skipped tasks; export as JSON")
        self._record, self._encoding = record, table.dataset.encoding
        self._sent, self._authors = record.sent(), (NOBODY, *record.authors())
        self._known = KnownLabels(
            record.labels(), table.dataset.label_separator, former=record.label_history.former
        )
        self._is_export = is_task(table.sample[0])
        self.returned = Returned("batch" if table.find(["suggestions"]) else "other")
        if ANSWERED_BY in table.columns:
            self.returned.kind = "review" if REASON in table.columns else "answers"
        self._id, self._text, self._labels, self._suggestions = "id", "text", "labels", ""
        chosen = table.dataset.columns
        self._settled = bool(named := chosen.label_column(""))
        if not self._is_export:
            self._id = _column(table, chosen.id, ID_NAMES)
            self._labels = _column(table, named, LABEL_NAMES)
            self._text = next(iter(table.find(["text"])), "")
            self._suggestions = next(iter(table.find(["suggestions"])), "")

    def take(self, row: Row) -> Iterator[CellError]:
        """Yields the row's mistakes."""
        number = None
        try:
            row = label_studio.as_row(row) if self._is_export else row
            if is_blank(row.get(self._id)) and is_blank(row.get(self._labels)):  # a note below the table
                self.returned.unread += [str(cell) for cell in row.values() if not is_blank(cell)]
                return
        except CellError as mistake:
            yield mistake
            return
        try:
            number = self._number(as_text(row.get(self._id)), row.get(self._text))
        except CellError as mistake:
            yield mistake
        try:
            keys = self._known.parse(row.get(self._labels))
            if number:
                self._check_other_cells(row, number, keys)
                self._enter(number, keys)
        except CellError as mistake:
            yield mistake

    def _enter(self, number: int, keys: list[str] | None) -> None:
        answers = self.returned.answers
        if keys is None:
            self.returned.unanswered += 1
        elif answers.get(number) is None:  # labels win over a skip of the same text
            answers[number] = as_answer(keys)
        elif as_answer(keys) not in (None, answers[number]):
            [text] = self._record.texts([number])
            raise CellError(f"an earlier row has another answer for id {examples([text.id])}")

    def _check_other_cells(self, row: Row, number: int, keys: list[str] | None) -> None:
        """An answer in another column would be lost, unless the column of labels has it too."""
        for column, cell in row.items():
            if column in (self._id, self._text, self._labels) or is_blank(cell) or cell == []:
                continue
            if column in (self._suggestions, REASON) and self._was_sent(cell, number):
                continue
            if column == ANSWERED_BY and spellings(str(cell))[-1].startswith(self._authors):
                continue
            named = self._labels_named(column, cell)
            if named is not None and keys is not None and set(named) <= set(keys):
                continue
            if self._settled or (named is None and column not in (self._suggestions, ANSWERED_BY)):
                self.returned.unread.append(str(cell))
                continue
            remedy = (
                "in CSV, put quotes around labels that commas separate"
                if column in (self._suggestions, ANSWERED_BY)
                else f"or set `columns.labels` to the column that has the answers, such as {column!r}"
            )
            raise CellError(
                f"{examples([str(cell)])} was typed under {examples([column])}; "
                f"answers belong under {self._labels!r} ({remedy})"
            )

    def _labels_named(self, column: str, cell: object) -> list[str] | None:
        """By the cell, or by the column's name if the cell is a tick."""
        for written in (cell, column) if as_mark(cell) else (cell,):
            with suppress(CellError):
                return self._known.parse(written)
        return None

    def _was_sent(self, cell: object, number: int) -> bool:
        sent = [batch.suggestions for batch in self._sent.get(number, [])]
        if isinstance(cell, list):
            return cell in sent
        forms = {form for labels in sent for form in ("|".join(labels), label_cell(labels, ["|"]))}
        return not forms.isdisjoint(spellings(as_text(cell)))

    def _number(self, text_id: str, cell: object) -> int:
        """The text is a check on the id: spreadsheets make 7 of 007, and many campaigns have a `row-1`."""
        record, written = self._record, spellings(cell.strip()) if isinstance(cell, str) else []
        printable = text_id.encode(errors="replace").decode()
        numbers = [number for key in spellings(printable) if (number := record.number_of_id(key))]
        for text in record.texts(numbers):
            if not any(written) or not self._as_saved(text.text).isdisjoint(map(normalised, written)):
                return text.number
        if holders := [number for text in written if (number := record.number_of_hash(text_hash(text)))]:
            holder = record.texts(holders)[0]
            if _same_number(text_id, holder.id):
                return holder.number
            problem = "belongs to another text" if numbers else "is unknown"
            raise CellError(
                f"the id {examples([text_id])} {problem}; the nearest is {holder.id!r}, which has this text "
                "(spreadsheets change ids that look like numbers or dates, except in .xlsx batches)"
            )
        if numbers:
            raise CellError(
                f"the id {examples([text_id])} has another text here, "
                f"{examples([record.texts(numbers)[0].text])}; is this another campaign's batch? "
                "If only the text was edited, empty its cell"
            )
        raise CellError(
            f"unknown id {examples([text_id])}; the nearest is {nearest(text_id, record.ids())!r}"
        )

    def _as_saved(self, text: str) -> set[str]:
        """What a workbook, or a CSV file in a narrow encoding, makes of a text."""
        forms = (text, as_workbook_text(text))
        narrowed = (form.encode(self._encoding, "replace").decode(self._encoding) for form in forms)
        return set(map(normalised, (*forms, *narrowed)))


def _same_number(returned: str, own: str) -> bool:
    """To the digits that came back: Excel writes 007 as 7 and 1234567890123 as 1.23457E+12."""
    with suppress(ArithmeticError):
        written = Decimal(returned.replace(",", "."))
        return Decimal(own).quantize(written, ROUND_HALF_UP) == written
    return False


def _column(table: Table, chosen: str | None, usual: tuple[str, ...]) -> str:
    return table.require(chosen) if chosen else next(iter(table.find(usual)), "") or table.require(usual[0])


def _outside_the_table(table: Table, record: Record) -> list[str]:
    """Titles, comments, other sheets, and columns with no name."""
    match split_suffix(table.file)[1]:
        case ".xlsx" | ".xlsm":
            ours = guide.cells(record)
            cells = [
                cell for sheet, cell in workbook_cells(table.file) if cell not in ours.get(sheet, frozenset())
            ]
        case ".csv" | ".tsv":
            with open_text(table.file, table.dataset.encoding) as text:
                lines = list(lines_of(text, table.file))
            grids = (list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in DELIMITERS)
            header = {*table.columns}
            fitting = (
                grid for grid in grids if any(len(header & {*map(str.strip, row)}) > 1 for row in grid)
            )
            cells = [cell for row in next(fitting, []) for cell in row]
        case _:
            return []
    inside = Counter(normalised(str(cell)) for row in table for cell in row.values())
    return [cell for cell in Counter(map(normalised, cells)) - inside if cell and cell not in table.columns]
