"""Labels given as 0/1 columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from ral_ray.corpus.tables.cells import CellError, as_label, as_mark, is_blank
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.corpus.wording import examples

LabelsOf = Callable[[Row], list[str] | None]
# A column of sums can be mostly zeros. A slip of the finger gives 2 or 11, and not 250.
_AMOUNT = re.compile(r"\D?([2-9]\d|[1-9][\d.,]{2,})")


def mark_columns(rows: Iterable[Row], columns: list[str]) -> list[str]:
    """The columns that hold mostly marks. Mostly, so that a mistyped cell is an error and hides no label."""
    balance: Counter[str] = Counter()
    amounts = set()
    for row in rows if columns else ():
        for column in columns:
            if (cell := row.get(column)) in ("0", "1"):
                balance[column] += 1
            elif not is_blank(cell):
                is_mark = as_mark(cell, column) is not None
                balance[column] += 1 if is_mark else -1
                if not is_mark and _AMOUNT.fullmatch(str(cell).strip()):
                    amounts.add(column)
    return [column for column in columns if balance.get(column, -1) >= 0 and column not in amounts]


def from_marks(
    table: Table, columns: list[str], problems: list[str], blank_is_unlabelled: bool, hint: str = ""
) -> LabelsOf:
    # Where a table writes its zeros, a row of blanks has not been labelled.
    writes_zeros = any(as_mark(row.get(column)) is False for row in table.sample for column in columns)
    gaps = f"Read blank cells among the 0s and 1s of {table.file.name} as 0."

    keys = {column: as_label(column) for column in columns}

    def labels_of(row: Row) -> list[str] | None:
        labels, blanks = [], 0
        for column in columns:
            if (cell := row.get(column)) == "0":  # nearly every cell of a wide table
                continue
            if is_blank(cell):
                blanks += 1
            elif mark := as_mark(cell, column):
                labels.append(keys[column])
            elif mark is None:
                raise CellError(
                    f"{examples([str(cell)])} in column {column!r} is not 0 or 1; "
                    f"if that column is not a label, name those that are in `columns.labels`{hint}"
                )
        if writes_zeros and 0 < blanks < len(columns) and gaps not in problems:
            problems.append(gaps)
        return None if blanks == len(columns) and (writes_zeros or blank_is_unlabelled) else labels

    return labels_of
