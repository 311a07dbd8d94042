"""CSV that is safe to open in a spreadsheet."""

import re

import pandas as pd

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8 without the index. Text that would run as a formula gets a leading apostrophe."""
    safe = table.rename(columns=_as_text)
    for position, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(position, pd.Series(map(_as_text, column), index=table.index, dtype=object))
    text = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:
        # Older Pythons quote a carriage return only if it is part of the line ending.
        text = safe.to_csv(index=False, lineterminator="\r\n")
    return text.encode()


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
