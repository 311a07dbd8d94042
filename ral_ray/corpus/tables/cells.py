"""Reads single cells as text, as a 0/1 mark or as a list of labels."""

import ast
import re
import unicodedata
from collections.abc import Iterable

from ral_ray.corpus.wording import examples

MARKS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y", "x"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n"), False),
}
SEPARATORS = ",;|\n"
NONE, SKIP = "(none)", "(skip)"  # how a campaign's files say "no label applies" and "skipped"
_QUOTED = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")


class CellError(ValueError):
    """A cell that cannot be read. The table adds the file and the line."""


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def as_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, list | dict | tuple | bytes):
        raise CellError(f"expected a single value but found {examples([str(cell)])}")
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None or cell != cell else str(cell)  # only NaN differs from itself


def joined(parts: Iterable[object]) -> str:
    """Parts of one text, such as a title and a body, each on a line of its own."""
    return "\n".join(filter(None, map(as_text, parts)))


def normalised(text: str) -> str:
    """One spelling for what looks the same: accents can be stored in two ways, and spaces in many."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def as_label(cell: object) -> str:
    return normalised(as_text(cell))


def as_mark(cell: object) -> bool | None:
    """None where the cell holds anything but a mark."""
    return MARKS.get(str(cell).strip().lower())


class LabelLists:
    """Reads the label cells of one dataset. With no separator set, the first that it meets is the one."""

    def __init__(self, separator: str | None) -> None:
        self._separator = separator
        self._separators_met: set[str] = set()

    def parse(self, cell: object) -> list[str] | None:
        if cell is None or (labels := self._labels_in(cell)) == [SKIP]:
            return None
        return [] if labels == [NONE] else labels

    def _labels_in(self, cell: object) -> list[str]:
        items = cell if isinstance(cell, list) else self._items(as_text(cell))
        labels = [label for label in map(as_label, items) if label]
        if len(set(labels)) < len(labels) and all(label in MARKS and label[0] in "01" for label in labels):
            raise CellError("the labels are a 0/1 vector; list their names, or give each label a column")
        return labels

    def _items(self, text: str) -> list[str]:
        if text[:1] + text[-1:] in ("[]", "()", "{}"):
            inner = text[1:-1]
            # Item by item, because Python would read numpy's ['a' 'b'] as the one label 'ab'.
            if not _QUOTED.sub("", inner).strip(", \n"):
                return [_unquoted(item) for item in _QUOTED.findall(inner)]
            if re.fullmatch(r"[\d\s,.]+", inner):
                return re.split(r"[\s,]+", inner)
            if re.search(r"""(^|,)\s*['"\u2018\u201c[{]""", inner):
                raise CellError(f"cannot read {examples([text])} as a list of labels")
            if text[0] == "[" and "]" not in inner:
                text = inner
        elif re.match(r"""\[\s*['"]""", text):
            raise CellError(f"the list of labels {examples([text])} is not closed")
        return self._split(text)

    def _split(self, text: str) -> list[str]:
        if self._separator:
            return text.split(self._separator)
        self._separators_met.update(mark for mark in SEPARATORS if mark in text)
        if len(self._separators_met) > 1:
            marks = examples(sorted(self._separators_met))
            raise CellError(
                f"the label cells contain {marks}; set `label_separator` to the one between labels"
            )
        return re.split(f"[{SEPARATORS}]", text)


def _unquoted(item: str) -> str:
    try:
        return ast.literal_eval(item) if "\\" in item else item[1:-1]
    except (SyntaxError, ValueError) as error:
        raise CellError(f"cannot read the label {examples([item])}") from error
