"""CSV files and workbooks that are safe to open in a spreadsheet."""

import io
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

MAX_CELL_CHARACTERS = 32_767  # Excel's limits
MAX_SHEET_ROWS = 1_048_575

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Sheet(NamedTuple):
    widths: Mapping[str, int]  # by the column's name
    rows: Iterable[Sequence[str]]


def to_csv(table: "pd.DataFrame") -> bytes:
    """UTF-8 without the index. Text that would run as a formula gets a leading apostrophe."""
    import pandas as pd

    safe = table.rename(columns=_as_text)
    for position, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(position, pd.Series(map(_as_text, column), index=table.index, dtype=object))
    text = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:
        # Older Pythons quote a carriage return only if it is part of the line ending.
        text = safe.to_csv(index=False, lineterminator="\r\n")
    return text.encode()


def to_sheet(
    suffix: str,
    widths: Mapping[str, int],
    rows: Iterable[Sequence[str]],
    more_sheets: Mapping[str, Sheet] | None = None,
) -> bytes:
    """A `.csv` or `.xlsx` file for people to open. Only a workbook gets the `more_sheets`."""
    if suffix == ".xlsx":
        return _to_workbook({"Texts": Sheet(widths, rows), **(more_sheets or {})})
    import pandas as pd

    content = to_csv(pd.DataFrame(rows, columns=list(widths), dtype=object))
    # Without a byte-order mark, Excel takes the file for the local code page.
    return content if content.isascii() else "\ufeff".encode() + content


def label_cell(labels: Sequence[str], known: Iterable[str]) -> str:
    """Some of the known labels in one cell, in a form that the readers take apart again."""
    if labels and any("|" in label or label[0] in "([{" for label in known):
        return json.dumps(list(labels), ensure_ascii=False)
    return "|".join(labels)


def spellings(cell: str) -> list[str]:
    """What a cell that comes back may stand for: itself, or itself without the apostrophe of `to_csv`."""
    return [cell, cell[1:]] if cell.startswith("'") and _as_text(cell[1:]) == cell else [cell]


def without_control_characters(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)


def as_workbook_text(text: str) -> str:
    return without_control_characters(text)[:MAX_CELL_CHARACTERS]


def workbook_cells(file: Path) -> Iterator[tuple[str, str]]:
    """All that was typed into a workbook, formulas and comments too, each with the title of its sheet."""
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # They are about styles.
        workbook = load_workbook(file)
    for sheet in workbook.worksheets:
        for cell in sheet._cells.values():  # `iter_rows` would create every cell up to the last formatted one
            typed = (cell.value, cell.comment and cell.comment.text)
            yield from ((sheet.title, str(value)) for value in typed if value is not None)


def _to_workbook(sheets: Mapping[str, Sheet]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    workbook = Workbook(write_only=True)
    for title, (widths, rows) in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.freeze_panes = "A2"
        # A row is written as it is appended, so all can use the same cells. Styling one is slow.
        cells = [WriteOnlyCell(sheet) for _ in widths]
        for position, (cell, width) in enumerate(zip(cells, widths.values(), strict=True), 1):
            sheet.column_dimensions[get_column_letter(position)].width = width
            cell.number_format = "@"  # keeps a typed 007 as it is
            cell.alignment = Alignment(wrap_text=True, vertical="top")
        for row in chain([list(widths)], rows):
            for cell, text in zip(cells, row, strict=True):
                cell.value = as_workbook_text(text) or None
                cell.data_type = "s"  # keeps `=1+1` from being stored as a formula
            sheet.append(cells)
    workbook.save(content := io.BytesIO())
    return content.getvalue()


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
