"""AG News: a class number, a title and a description. The original has no header row."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.reader import Reader, Record
from ral_ray.corpus.tables.cells import CellError, as_text, is_blank, joined
from ral_ray.corpus.tables.grids import delimited_cells
from ral_ray.corpus.tables.table import Table
from ral_ray.errors import UserError

CLASSES = {"1": "World", "2": "Sports", "3": "Business", "4": "Sci/Tech"}
CLASS_NAMES = ("label", "class index", "class")
# Any table can have four numbered classes. Agency credits and broken HTML entities show that it is this one.
NEWS_SIGNS = re.compile(r"\((Reuters|AP|AFP)\)|#3\d;")


class AgNewsReader(Reader):
    fields = "AG News: text from title and description, labels from the class number"

    def recognises(self) -> bool:
        if not NEWS_SIGNS.search(self.head()):
            return False
        if self._is_headerless():
            return True
        table = Table(self.first_file(), self.dataset)
        columns = _columns(table)
        return bool(columns) and all(str(row.get(columns[0])).strip() in CLASSES for row in table.sample)

    def read(self, file: Path) -> Iterator[Record]:
        table = Table(file, self.dataset)
        if not self._is_headerless() and (columns := _columns(table)):
            yield from table.map(lambda row: _record([as_text(row.get(column)) for column in columns]))
            return
        for line, cells in delimited_cells(file, self.dataset, ","):
            try:
                if not all(map(is_blank, cells)):
                    yield _record(cells)
            except CellError as error:
                raise UserError(f"{file}, line {line}: {error}") from error

    def label_names(self) -> dict[str, str]:
        return CLASSES

    def _is_headerless(self) -> bool:
        rows = [cells for cells in csv.reader(self.head().splitlines()[:20]) if "".join(cells).strip()]
        return bool(rows) and all(map(_is_story, rows))


def _columns(table: Table) -> list[str]:
    """Class, title and description, or nothing where the table has no such header."""
    columns = table.find(CLASS_NAMES)[:1] + table.find(["title", "description"])
    return columns if len(columns) == 3 else []


def _is_story(cells: list[str]) -> bool:
    return len(cells) == 3 and cells[0].strip() in CLASSES


def _record(cells: list[str]) -> Record:
    if not _is_story(cells):
        raise CellError("expected a class from 1 to 4, a title and a description")
    # A backslash stands where the source had a line break.
    return Record("", joined(cell.replace("\\", " ") for cell in cells[1:]), [cells[0].strip()])
