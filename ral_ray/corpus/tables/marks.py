"""Labels given as 0/1 columns."""

from collections import Counter
from collections.abc import Callable, Iterable

from ral_ray.corpus.tables.cells import CellError, as_label, as_mark, is_blank
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.corpus.wording import examples

LabelsOf = Callable[[Row], list[str] | None]


def mark_columns(rows: Iterable[Row], columns: list[str]) -> list[str]:
    """The columns that hold mostly marks. Mostly, so that a mistyped cell is an error and hides no label."""
    balance: Counter[str] = Counter()
    for row in rows:
        for column in columns:
            if not is_blank(cell := row.get(column)):
                balance[column] += -1 if as_mark(cell) is None else 1
    return [column for column in columns if column in balance and balance[column] >= 0]


def from_marks(table: Table, columns: list[str], problems: list[str], blank_is_unlabelled: bool) -> LabelsOf:
    # Where a table writes its zeros, a row of blanks has not been labelled.
    writes_zeros = any(as_mark(row.get(column)) is False for row in table.sample for column in columns)
    gaps = f"Read blank cells among the 0s and 1s of {table.file.name} as 0."

    def labels_of(row: Row) -> list[str] | None:
        marks = {column: as_mark(row[column]) for column in columns if not is_blank(row.get(column))}
        for column, mark in marks.items():
            if mark is None:
                raise CellError(
                    f"{examples([str(row[column])])} in column {column!r} is not 0 or 1; "
                    "correct it, or list the 0/1 columns in `columns.labels`"
                )
        if writes_zeros and 0 < len(marks) < len(columns) and gaps not in problems:
            problems.append(gaps)
        if not marks and (writes_zeros or blank_is_unlabelled):
            return None
        return [as_label(column) for column in marks if marks[column]]

    return labels_of
