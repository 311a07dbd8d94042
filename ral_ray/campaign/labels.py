"""A campaign's labels: reading their list, and the cells that name them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from heapq import nlargest
from pathlib import Path

from ral_ray.campaign.record import Answer
from ral_ray.campaign.settings import MAX_LABELS
from ral_ray.corpus.files import lines_of, open_text, read_json
from ral_ray.corpus.limits import check_label
from ral_ray.corpus.reader import read_label_names
from ral_ray.corpus.settings import BINARY_SUFFIXES, split_suffix
from ral_ray.corpus.tables.cells import (
    NONE,
    SEPARATORS,
    SKIP,
    CellError,
    LabelLists,
    as_label,
    as_text,
    names_in,
)
from ral_ray.corpus.tables.names import plain
from ral_ray.corpus.tables.symptoms import separator_advice
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError
from ral_ray.util.spreadsheet import spellings

COMPARED = 5000
MOST_NAMED = 5  # unknown labels of one cell
_AFTER_SEPARATOR = re.compile(f"(?<=[{SEPARATORS}])")


def read_labels(file: Path, data_encoding: str = "utf-8") -> dict[str, str]:
    """Descriptions by key, from a label on each line or from JSON."""
    try:
        return checked_labels(_entries(file, "utf-8"), file)
    except UserError:
        # UTF-8 comes first, since any bytes pass for the cp1252 that the data may need.
        return checked_labels(_entries(file, data_encoding), file)


def _entries(file: Path, encoding: str) -> Iterator[tuple[str, str]]:
    suffix = split_suffix(file)[1]
    refusal = UserError(f"{file}: give the labels as a .txt file with one on each line, or as a .json file")
    if suffix in BINARY_SUFFIXES:
        raise refusal
    if suffix == ".json":
        entries = read_json(file, encoding)
        if isinstance(entries, list) and all(isinstance(key, str | int) for key in entries):
            yield from ((str(key), "") for key in entries)
        elif isinstance(entries, dict):
            names = read_label_names(file, encoding)
            yield from ((key, names.get(key.strip(), "")) for key in entries)
        else:
            raise UserError(f'{file}: expected a description for each label, as in {{"leak": "Fluid loss"}}')
        return
    with open_text(file, encoding) as text:
        for line in lines_of(text, file):
            is_table = re.search('[,;\t"]', line) or plain(line) in ("label", "labels")
            if line.lstrip().startswith("{") or (is_table and suffix in (".csv", ".tsv")):
                raise refusal
            yield line, ""


def checked_labels(entries: Iterable[tuple[str, str]], source: Path) -> dict[str, str]:
    labels: dict[str, str] = {}
    for written, description in entries:
        if not (key := as_label(written)):
            continue
        if key.casefold() in (NONE, SKIP):
            raise UserError(f"{source}: {examples([key])} is an answer of its own, and cannot be a label")
        if re.search("[\0-\x1f\ud800-\udfff\ufffe\uffff]", key):
            raise UserError(f"{source}: the label {examples([key])} has a control character; is this UTF-8?")
        labels[key] = description.encode(errors="replace").decode() or labels.get(key, "")
        check_label(source, key, len(labels), MAX_LABELS)
    if not labels:
        raise UserError(f"{source}: there is no label")
    return labels


def nearest(name: str, known: Collection[str]) -> str:
    name, folded = name.casefold()[:200], {choice.casefold(): choice for choice in known}
    if len(folded) > COMPARED:  # comparing with each of a million ids would take minutes
        pairs = [name[at : at + 2] for at in range(len(name))]
        closest = nlargest(COMPARED, folded, key=lambda choice: sum(pair in choice for pair in pairs))
        folded = {choice: folded[choice] for choice in closest}
    return folded[get_close_matches(name, folded, n=1, cutoff=0)[0]]


def as_answer(keys: list[str]) -> Answer:
    return None if keys == [SKIP] else sorted(keys)


class KnownLabels(LabelLists):
    """Reads cells against the campaign's labels, so that any of the usual separators will do.

    `parse` gives None for no answer, `[]` if no label applies, and `[SKIP]` for a skipped text.
    """

    def __init__(
        self,
        labels: Mapping[str, str],
        separator: str | None = None,
        hint: str = "",
        former: Mapping[str, str] | None = None,
    ) -> None:
        """`former` has today's key for labels that were renamed or merged, which older files still name."""
        super().__init__(separator)
        self.known = set(labels)
        self._keys, self._hint = {key: key for key in labels} | dict(former or {}), hint
        self._meanings: dict[str, set[str]] = {}  # the keys that a folded name or description may stand for
        for written, key in self._keys.items():
            for name in filter(None, (written, as_label(labels[key]))):
                self._meanings.setdefault(name.casefold(), set()).add(key)
        self._most_pieces = max(len(_AFTER_SEPARATOR.split(name)) for name in self._meanings)

    def parse(self, cell: object) -> list[str] | None:
        if cell == {}:
            return None
        if isinstance(cell, list | dict):
            items = [label for label in map(as_label, names_in(cell)) if label]
        elif whole := self._exact(as_label(cell)):
            return [whole]
        elif self._meant(as_label(cell)):
            items = [as_label(cell)]
        elif not (items := self._labels_in(as_text(cell))) and not as_text(cell).endswith(tuple("])}")):
            return None
        if unknown := [item for item in items if not self._meant(item)]:
            nearests = (self._meanings[nearest(item, self._meanings)] for item in unknown[:MOST_NAMED])
            named = zip(unknown, nearests, strict=False)
            mistakes = (
                f"unknown label {examples([item])}; the nearest is {min(keys)!r}" for item, keys in named
            )
            raise CellError("; ".join(mistakes) + (separator_advice(unknown[0], self._keys) or self._hint))
        keys = list(dict.fromkeys(map(self._key, items)))
        if len(keys) > 1 and (alone := {NONE, SKIP} & set(keys)):
            raise CellError(f"{min(alone)} cannot go with another answer")
        return [] if keys == [NONE] else keys

    def _key(self, label: str) -> str:
        if len(meant := sorted(self._meant(label))) > 1:
            raise CellError(f"{examples([label])} could be any of {examples(meant)}; write it exactly")
        return meant[0]

    def _split(self, text: str) -> list[str]:
        if self._separator:
            return text.split(self._separator)
        pieces, items, start = _AFTER_SEPARATOR.split(f"{text}|")[:-1], [], 0
        while start < len(pieces):
            # A label may have separators in it, so the longest run of pieces that is a label wins.
            runs = ["".join(pieces[start : start + size])[:-1] for size in range(1, self._most_pieces + 1)]
            size = max((size for size, run in enumerate(runs, 1) if self._meant(as_label(run))), default=1)
            items.append(runs[size - 1])
            start += size
        return items

    def _meant(self, label: str) -> set[str]:
        """The answers that this could stand for. Case is ignored only where no key is spelled exactly so."""
        if key := self._exact(label):
            return {key}
        meant = {key for name in spellings(label) for key in self._meanings.get(name.casefold(), ())}
        word = f"({label.strip('()').casefold()})"
        return meant | {word} & {NONE, SKIP}

    def _exact(self, label: str) -> str | None:
        return next((self._keys[name] for name in spellings(label) if name in self._keys), None)
