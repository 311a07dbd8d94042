"""Reads single cells as text, as a 0/1 mark or as a list of labels."""

import ast
import csv
import json
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ral_ray.corpus.wording import examples

MARKS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x", "wahr", "vrai", "verdadero", *"✓✔☑✅"), True),
    **dict.fromkeys(("0", "false", "no", "n", "falsch", "faux", "falso", "☐"), False),
}
VERDICTS = {
    **MARKS,
    **dict.fromkeys(("accept", "accepted", "approved", "correct", "confirmed", "agree", "ok"), True),
    **dict.fromkeys(("reject", "rejected", "incorrect", "wrong", "disagree"), False),
    **dict.fromkeys(("ignore", "ignored", "skip", "skipped", "unsure", "pending", ""), None),
}
SEPARATORS = ",;|\n"
NONE, SKIP = "(none)", "(skip)"  # how a campaign's files say "no label applies" and "skipped"
_SEPARATOR = re.compile(f"[{SEPARATORS}]")
_ZERO_OR_ONE = re.compile(r"([01])([.,]0+)?(e[+-]?0+)?")
_QUOTED = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")
_ENCLOSED = re.compile(r"(?:<[^<>]+>[\s,;|]*)+|(?:\[[^][]+][\s,;|]*){2,}")
# How Python, NumPy and R print a collection.
_CALL = re.compile(r"(?:frozenset|set|array|list|c)\((.*?)(?:,\s*dtype=\S+)?\)|character\(0\)", re.DOTALL)
# Excel stores a control character as, for instance, _x000D_.
_EXCEL_ESCAPE = re.compile(r"(_x000[AD]_)+\n?|_x00[01][0-9A-F]_")
_NAME_KEYS = ("name", "label", "title", "display_name", "tag", "term", "value", "text")


class CellError(ValueError):
    """A cell that cannot be read. The table adds the file and the line."""


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def as_text(cell: object) -> str:
    if isinstance(cell, str):
        if "_x00" in cell:
            cell = _EXCEL_ESCAPE.sub(lambda found: "\n" if found[1] else " ", cell)
        return cell.strip()
    if isinstance(cell, int):
        return str(cell)
    if isinstance(cell, (list, dict, tuple, bytes)):
        raise CellError(f"expected a single value but found {examples([str(cell)])}")
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None or cell != cell else str(cell)  # only NaN differs from itself


def joined(parts: Iterable[object]) -> str:
    """Parts of one text, such as a title and a body, each on a line of its own."""
    return "\n".join(filter(None, map(as_text, parts)))


def normalised(text: str) -> str:
    """One spelling for what looks the same: accents can be stored in two ways, and spaces in many."""
    if "  " in text or not text.isprintable():  # Of all white space, only a plain space is printable.
        text = " ".join(text.split())
    return unicodedata.normalize("NFC", text.strip())


def as_label(cell: object) -> str:
    return _label(cell if isinstance(cell, str) else as_text(cell))


@lru_cache(100_000)
def _label(text: str) -> str:
    return normalised(as_text(text))


def as_mark(cell: object, column: str = "") -> bool | None:
    """None where the cell holds anything but a mark. Survey tools mark a column with its own name."""
    text = str(cell).strip().lower()
    if (mark := MARKS.get(text)) is not None:
        return mark
    if number := _ZERO_OR_ONE.fullmatch(unicodedata.normalize("NFKC", text)):
        return number[1] == "1"
    return True if text and text == column.lower() else None


def as_verdict(cell: object) -> bool | None:
    """Whether a row's labels were found to apply. None where nobody decided."""
    if (word := as_text(cell).lower()) not in VERDICTS and as_mark(word) is None:
        raise CellError(f"the verdict is {examples([word])}; expected accept, reject or ignore, or 1 or 0")
    return VERDICTS.get(word, as_mark(word))


class LabelLists:
    """Reads the label cells of one dataset. With no separator set, the first that it meets is the one."""

    def __init__(self, separator: str | None) -> None:
        self._separator = separator
        self._separators_met: set[str] = set()
        self.known: set[str] = set()  # the labels, where they are fixed before the data is read

    def separate_at(self, separator: str | None) -> None:
        """Takes a separator that the data shows, unless one was set."""
        self._separator = self._separator or separator

    def parse(self, cell: object) -> list[str] | None:
        # To spaCy, a label that `cats` does not mention is unknown.
        if cell is None or cell == {} or (labels := self._labels_in(cell)) == [SKIP]:
            return None
        return [] if labels == [NONE] else labels

    def _labels_in(self, cell: object) -> list[str]:
        items = cell if isinstance(cell, (list, dict)) else self._items(as_text(cell))
        if isinstance(items, list) and {str}.issuperset(map(type, items)):  # the usual case, kept quick
            labels = list(filter(None, map(_label, items)))
        else:
            labels = list(filter(None, map(as_label, names_in(items))))
        if len(set(labels)) < len(labels) and all(map(_is_bit, labels)):
            raise CellError("the labels are a 0/1 vector; list their names, or give each label a column")
        return labels

    def _items(self, text: str) -> Any:
        if text[:1].isalnum() and text[-1] != ")":
            return self._split(text)
        if call := _CALL.fullmatch(text):
            inner = call[1] or ""
            text = inner if inner.startswith(("[", "{")) else f"[{inner}]"
        if _ENCLOSED.fullmatch(text) and not _QUOTED.search(text) and text != "<NA>":
            return re.findall(r"<(.+?)>" if text[0] == "<" else r"\[(.+?)]", text)
        is_bracketed = text[:1] + text[-1:] in ("[]", "()", "{}")
        inner = text[1:-1] if is_bracketed else text
        # Item by item, because Python would read numpy's ['a' 'b'] as the one label 'ab'.
        if not _QUOTED.sub("", inner).strip(f"{SEPARATORS} "):
            return [_literal(item) for item in _QUOTED.findall(inner)]
        if not is_bracketed:
            if re.match(r"""[\[{]+\s*['"]""", text):
                raise CellError(f"the list of labels {examples([text])} is not closed")
            return self._split(text)
        if re.fullmatch(r"[\d\s,.]+", inner):
            return re.split(r"[\s,]+", inner)
        if text[0] == "{" and '"' in inner and not re.search(r'"\s*:', inner):  # a PostgreSQL array
            return next(csv.reader([normalised(inner)], escapechar="\\", skipinitialspace=True))
        if re.search(r"""(^|,)\s*(u?['"]|[\u2018\u201c[{])""", inner):
            return _literal(text)
        is_list = text[-1] not in inner and (text[0] != "(" or "," in inner)
        return self._split(inner if is_list else text)

    def _split(self, text: str) -> list[str]:
        if self._separator:
            return text.split(self._separator)
        self._separators_met.update(_SEPARATOR.findall(text))
        if len(self._separators_met) > 1:
            marks = examples(sorted(self._separators_met))
            raise CellError(
                f"the label cells contain {marks}; set `label_separator` to the one between labels"
            )
        return _SEPARATOR.split(text)


def names_in(value: Any) -> list[Any]:
    """The labels in a list or an object, as JSON, Parquet or a printed Python value holds them."""
    if isinstance(value, (list, tuple, set)):
        return [name for item in value for name in (names_in(item) if isinstance(item, dict) else [item])]
    if not isinstance(value, dict):
        return [value]
    if "start" in value and "end" in value:
        raise CellError("the labels mark spans of the text; give labels of whole texts")
    if isinstance(ticks := value.get("choices", value.get("taxonomy")), list):  # Label Studio's
        return [tick[-1] if isinstance(tick, list) and tick else tick for tick in ticks]
    named = (key for key in _NAME_KEYS if isinstance(value.get(key), str) and not _is_bit(value[key]))
    if key := next(named, None):
        scores = (value[other] for other in ("value", "score") if other in value and other != key)
        value = {value[key]: next(scores, True)}
    for name, mark in value.items():
        if mark is not None and as_mark(mark) is None:
            raise CellError(
                f"expected 0 or 1 for the label {examples([str(name)])}, not {examples([str(mark)])}"
            )
    return [name for name, mark in value.items() if as_mark(mark)]


def _is_bit(text: str) -> bool:
    return text.lower() in ("true", "false") or bool(_ZERO_OR_ONE.fullmatch(text.lower()))


def _literal(text: str) -> Any:
    if text[0] in "'\"" and "\\" not in text:
        return text[1:-1]
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            continue
    raise CellError(f"cannot read {examples([text])} as a list of labels")
