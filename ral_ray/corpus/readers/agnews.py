"""AG News: a class number, a title and a description. The original has no header row."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.reader import Reader, Record
from ral_ray.corpus.tables.cells import is_blank, joined
from ral_ray.corpus.tables.grids import delimited_cells
from ral_ray.errors import UserError

CLASSES = {"1": "World", "2": "Sports", "3": "Business", "4": "Sci/Tech"}
# Any table can have four numbered classes. Agency credits and broken HTML entities show that it is this one.
NEWS_SIGNS = re.compile(r"\((Reuters|AP|AFP)\)|#3\d;")


class AgNewsReader(Reader):
    def recognises(self) -> bool:
        head = self.head()
        rows = [cells for cells in csv.reader(head.splitlines()[:20]) if cells]
        if not rows or not all(_is_story(cells) for cells in rows[1:]):
            return False
        return _is_story(rows[0]) or (_is_header(rows[0]) and NEWS_SIGNS.search(head) is not None)

    def read(self, file: Path) -> Iterator[Record]:
        for line, cells in delimited_cells(file, self.dataset, ","):
            if _is_story(cells):
                # A backslash stands where the source had a line break.
                yield Record("", joined(cell.replace("\\", " ") for cell in cells[1:]), [cells[0].strip()])
            elif not _is_header(cells) and not all(map(is_blank, cells)):
                raise UserError(
                    f"{file}, line {line}: expected a class from 1 to 4, a title and a description"
                )

    def label_names(self) -> dict[str, str]:
        return CLASSES


def _is_story(cells: list[str]) -> bool:
    return len(cells) == 3 and cells[0].strip() in CLASSES


def _is_header(cells: list[str]) -> bool:
    return [cell.strip().lower() for cell in cells[1:]] == ["title", "description"]
