"""Rows of CSV files and workbooks, where the header has to be found first."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from ral_ray.corpus.files import lines_of, open_text, reading
from ral_ray.corpus.limits import check_parsed_whole
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.corpus.tables.cells import as_text, is_blank
from ral_ray.corpus.tables.names import USUAL_NAMES, plain
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError

DELIMITERS = ",\t;|"
HEADER_SEARCH_ROWS = 30

NumberedRows = Iterator[tuple[int, dict[str, Any]]]

csv.field_size_limit(2**31 - 1)  # The default refuses a text of 131,072 characters.


class Header(NamedTuple):
    """How much a row looks like the header. Compared field by field, and the largest wins."""

    known_names: int  # counted up to two, so that a later row of data cannot outbid the header
    is_wide: bool  # a title is a single cell
    earliness: int  # minus the number of rows above it
    width: int


def delimited_rows(file: Path, dataset: DatasetConfig) -> NumberedRows:
    with open_text(file, dataset.encoding) as text:
        top = list(islice(lines_of(text, file), HEADER_SEARCH_ROWS))
    headers = {mark: _best_header(csv.reader(top, **_dialect(dataset, mark)), dataset) for mark in DELIMITERS}
    delimiter = max(headers, key=headers.__getitem__)
    return _named(delimited_cells(file, dataset, delimiter), headers[delimiter], file)


def delimited_cells(file: Path, dataset: DatasetConfig, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. Strict, or one stray quote would swallow the rows after it."""
    # Strict parsing also refuses spaces after a closing quote, which mean nothing.
    padding = re.compile(rf'(?<!")((?:"")*") +(?={re.escape(delimiter)}|$)')
    with open_text(file, dataset.encoding) as text:
        lines = (padding.sub(r"\1", line) if '" ' in line else line for line in lines_of(text, file))
        reader = csv.reader(lines, strict=True, **_dialect(dataset, delimiter))
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{file}, line {line}: a quotation mark is not closed at the end of its cell; "
                "if this file does not quote its cells, set `quoted: false`"
            ) from error


def _dialect(dataset: DatasetConfig, delimiter: str) -> dict[str, Any]:
    return {"delimiter": delimiter, "quotechar": '"' if dataset.quoted else None, "skipinitialspace": True}


def workbook_rows(file: Path, dataset: DatasetConfig) -> NumberedRows:
    import openpyxl  # Slow to import, and seldom needed.

    with reading(file, BadZipFile, KeyError, ParseError, ValueError), file.open("rb") as stream:
        check_parsed_whole(file, sum(part.file_size for part in ZipFile(stream).infolist()))
        with warnings.catch_warnings(action="ignore"):  # They are about styles, which we do not read.
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        with closing(workbook):
            headers = {}
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the table.
                headers[sheet.title] = _best_header(islice(sheet.values, HEADER_SEARCH_ROWS), dataset)
            title = _chosen_sheet(headers, file, dataset)
            yield from _named(enumerate(workbook[title].values, 1), headers[title], file)


def _chosen_sheet(headers: dict[str, Header], file: Path, dataset: DatasetConfig) -> str:
    if dataset.sheet in headers:
        return dataset.sheet
    best = max(headers, key=headers.__getitem__)
    rivals = [
        title for title, header in headers.items() if header.known_names and header[:2] == headers[best][:2]
    ]
    if dataset.sheet or len(rivals) > 1:
        raise UserError(f"{file}: set `sheet` to one of {examples(list(headers), 10)}")
    return best


def _best_header(top: Iterable[Sequence[object]], dataset: DatasetConfig) -> Header:
    known = USUAL_NAMES.union(map(plain, dataset.columns.names()))
    candidates = []
    for index, cells in enumerate(top):
        if names := {plain(as_text(cell)) for cell in cells if not is_blank(cell)}:
            candidates.append(Header(min(len(names & known), 2), len(names) > 1, -index, len(names)))
    return max(candidates, default=Header(-1, False, 0, 0))


def _named(grid: Iterator[tuple[int, Sequence[object]]], header: Header, file: Path) -> NumberedRows:
    _, header_cells = next(islice(grid, -header.earliness, None), (0, []))
    names = list(map(as_text, header_cells))
    while names and not names[-1]:
        names.pop()
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UserError(f"{file}: more than one column is named {examples(repeated)}")
    for line, cells in grid:
        if cells == header_cells or all(map(is_blank, cells)):
            continue
        # With no known name in the header, the missing text column is the better message.
        if header.known_names and not all(map(is_blank, cells[len(names) :])):
            raise UserError(
                f"{file}, line {line}: more cells than the header has names ({len(names)}); "
                "name every column, and quote a text that contains the delimiter"
            )
        # A grid cannot tell null from empty.
        yield line, {name: "" if cell is None else cell for name, cell in zip_longest(names, cells) if name}
