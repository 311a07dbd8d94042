"""Rows of CSV files and workbooks, where the header has to be found first."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from ral_ray.corpus.files import lines_of, open_text, reading
from ral_ray.corpus.limits import check_parsed_whole
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.corpus.tables.cells import as_text, is_blank
from ral_ray.corpus.tables.names import USUAL_NAMES, plain, unique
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
    is_regular: bool  # it is the first row and all others have as many cells, as at the right delimiter
    earliness: int  # minus the number of rows above it
    width: int


def delimited_rows(file: Path, dataset: DatasetConfig) -> NumberedRows:
    with open_text(file, dataset.encoding) as text:
        top = list(islice(lines_of(text, file), HEADER_SEARCH_ROWS))
    if top and top[0].startswith("```"):  # The closing one would be read as a row.
        raise UserError(f"{file}, line 1: a Markdown code fence; delete it, and the one at the end")
    headers = {mark: _best_header(csv.reader(top, **_dialect(dataset, mark)), dataset) for mark in DELIMITERS}
    delimiter = max(headers, key=headers.__getitem__)
    return _named(delimited_cells(file, dataset, delimiter), headers[delimiter], file, dataset)


def delimited_cells(file: Path, dataset: DatasetConfig, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. Strict, or one stray quote would swallow the rows after it."""
    # Strict parsing also refuses spaces after a closing quote, which mean nothing.
    padding = re.compile(rf'(?<!")((?:"")*") +(?={re.escape(delimiter)}|$)')
    with open_text(file, dataset.encoding) as text:
        lines = (padding.sub(r"\1", line) if '" ' in line else line for line in lines_of(text, file))
        reader = csv.reader(lines, strict=True, **_dialect(dataset, delimiter))
        line, trusts_quotes = 1, dataset.quoted is not None
        try:
            for cells in reader:
                if not trusts_quotes and reader.line_num > line and _may_be_rows(cells, delimiter):
                    _refuse_if_unquoted(file, dataset, delimiter, line, len(cells))
                    trusts_quotes = True
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{file}, line {line}: a quotation mark is not closed at the end of its cell; "
                "if this file does not quote its cells, set `quoted=false`"
            ) from error


def _may_be_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell of several lines has the delimiters of as many rows. One comma is mere chance."""
    swallowed = sum(cell.count(delimiter) for cell in cells if "\n" in cell)
    return swallowed > (delimiter != "\t") and swallowed >= len(cells) - 1


def _refuse_if_unquoted(file: Path, dataset: DatasetConfig, delimiter: str, start: int, width: int) -> None:
    with open_text(file, dataset.encoding) as text:
        lines = filter(str.strip, islice(lines_of(text, file), start - 1, None))
        if all(line.count(delimiter) + 1 == width for line in lines):
            raise UserError(
                f"{file}, line {start}: a quotation mark joins lines that each look like a row; set "
                "`quoted=false` if they are rows, or `quoted=true` if they are one text"
            )


def _dialect(dataset: DatasetConfig, delimiter: str) -> dict[str, Any]:
    quote = None if dataset.quoted is False else '"'
    return {"delimiter": delimiter, "quotechar": quote, "skipinitialspace": True}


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
            yield from _named(enumerate(workbook[title].values, 1), headers[title], file, dataset)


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
    known = USUAL_NAMES.union(plain(name) for name in dataset.columns.names() if not name.isdecimal())
    rows = [(at, [plain(as_text(cell)) for cell in cells]) for at, cells in enumerate(top)]
    rows = [(at, names) for at, names in rows if any(names)]
    candidates = []
    for at, names in rows:
        # What recurs in its column is a value, such as the label `question`, and no name.
        others = [other for _, other in rows if other != names and len(other) == len(names)]
        found = {
            name
            for k, name in enumerate(names)
            if name in known and sum(row[k] == name for row in others) < 2
        }
        width = len(set(filter(None, names)))
        is_regular = at == rows[0][0] and all(len(other) == len(names) for _, other in rows)
        candidates.append(Header(min(len(found), 2), width > 1, is_regular, -at, width))
    return max(candidates, default=Header(-1, False, False, 0, 0))


def _named(
    grid: Iterator[tuple[int, Sequence[object]]], header: Header, file: Path, dataset: DatasetConfig
) -> NumberedRows:
    is_data = _has_no_header(header, dataset)
    first = next(
        (row for row in islice(grid, 0 if is_data else -header.earliness, None) if any(row[1])), (0, [])
    )
    header_cells, names = first[1], list(map(as_text, first[1]))
    # pandas heads a table that has no names with 0, 1, ...
    if is_data and (dataset.header is False or not all(map(str.isdecimal, filter(None, names)))):
        grid, header_cells, names = chain([first], grid), [], [""] * len(names)
    else:
        while names and not names[-1]:
            names.pop()
    names, width = unique(names), len(names)
    for line, cells in grid:
        if cells == header_cells or all(map(is_blank, cells)):
            continue
        if len(cells) > width:
            # With no known name in the header, the missing text column is the better message.
            if (header.known_names or dataset.columns.text) and not all(map(is_blank, cells[width:])):
                raise UserError(
                    f"{file}, line {line}: more cells than the header has names ({width}); "
                    "name every column, and quote a text that contains the delimiter"
                )
            cells = cells[:width]
        if None in cells:  # A grid cannot tell null from empty.
            cells = ["" if cell is None else cell for cell in cells]
        yield line, dict(zip_longest(names, cells, fillvalue=""))


def _has_no_header(header: Header, dataset: DatasetConfig) -> bool:
    """Columns given by number suggest that there is none, unless a row is plainly one."""
    if dataset.header is not None:
        return not dataset.header
    chosen = dataset.columns.names()
    return (
        bool(chosen) and all(map(str.isdecimal, chosen)) and header.known_names < 1 + bool(header.earliness)
    )
