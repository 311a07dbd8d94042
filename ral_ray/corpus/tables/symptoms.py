"""Signs that label cells were misread: cut in the wrong places, or blank because nobody filled them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain

from ral_ray.corpus.wording import examples, setting

Labellings = Counter[tuple[str, ...]]  # rows by their labels

AS_THEY_ARE = setting("label_separator", "|")
KEEP = f"{AS_THEY_ARE} keeps them as they are"
# What programs write into a cell that has no value. NA and None are not here, since they can be labels.
MISSING_VALUES = {
    "nan",
    "NaN",
    "null",
    "NULL",
    "<NA>",
    "\\N",
    "#N/A",
    "#NAME?",
    "#REF!",
    "#VALUE!",
    "#DIV/0!",
}
_JOINT = re.compile(r" (?:and|AND) |[^\w.]+|_")
WITHIN_NAMES = {" ", "-", "_", "'", " (", "(", ")"}
LEAST_ROWS = 10  # with fewer, no label is expected to recur
_LIST_SYNTAX = re.compile(r"""[\[({]['"]|['"][])}]$|[])}>][\[({<]|^['"\u2018\u201c].*['"\u2019\u201d]$""")
_PIECE = re.compile(rf"{_LIST_SYNTAX.pattern}|\w#\w")
_SCORED = re.compile(r".+(?:[:=]\s*(?:[01]|true|false)|\W[01]\.\d\d+\)?)", re.IGNORECASE)


@dataclass
class Blanks:
    """Counts a table's rows with blank label cells, which may or may not mean that no label applies."""

    rows: int = 0
    count: int = 0
    at_the_end: int = 0
    says_none: bool = False  # in some other way, such as `[]` or `(none)`

    def add(self, labels: Collection[str], is_blank: bool) -> None:
        self.rows, self.count = self.rows + 1, self.count + is_blank
        self.at_the_end = (self.at_the_end + 1) * is_blank
        self.says_none |= not labels and not is_blank

    @property
    def look_unanswered(self) -> bool:
        """If none is said in another way, or the table ends in more of them than chance would put there."""
        earlier = self.rows - self.at_the_end
        chance = ((self.count - self.at_the_end + 1) / (earlier + 2)) ** self.at_the_end
        stops_early = earlier > 0 and self.at_the_end >= LEAST_ROWS and chance < 1e-5
        return stops_early or (self.says_none and self.count > 0)


def junk(labellings: Labellings, column: str, is_split_at_commas: bool) -> str | None:
    """Why these cannot be the labels that were meant, with the setting that helps."""
    return next(_symptoms(labellings, column, is_split_at_commas), None)


def _symptoms(labellings: Labellings, column: str, is_split_at_commas: bool) -> Iterator[str]:
    del labellings[()]
    keys = sorted(company := Counter(chain.from_iterable(labellings)))
    lists = [labels for labels in labellings if len(labels) > 1]
    if keys and {key.lower() for key in keys} <= {"true", "false"}:
        yield (
            f"the labels would be {examples(keys)}; if the column marks one label, set "
            f"{setting('columns.labels', [column])}, and if not, {KEEP}"
        )
    if missing := sorted(MISSING_VALUES.intersection(keys)):
        yield (
            f"{examples(missing)} would be a label; `blank_labels=unlabelled` reads it as not labelled, "
            f"`blank_labels=none` as no label applying, and {AS_THEY_ARE} as a label"
        )
    vectors = set(map("".join, labellings))
    are_bits = all(re.fullmatch(r"[01]( ?[01])+", vector) for vector in vectors) and (
        lists or len(min(vectors, default="")) > 2
    )
    if are_bits and len(vectors) > 1 and len(set(map(len, vectors))) == 1 and min(vectors)[0] == "0":
        yield f"the labels look like 0/1 vectors; list their names, or give each a column; {KEEP}"
    unbalanced = {key for key in keys if not _is_balanced(key)}
    for labels in lists if unbalanced else ():
        if unbalanced.intersection(labels) and _is_balanced("".join(labels)):
            yield (
                f"a label would be cut inside its brackets ({examples(labels)}); set `label_separator` to "
                f"what stands between labels, or {AS_THEY_ARE} if a cell is one label"
            )
    if stray := [key for key in keys if _LIST_SYNTAX.search(key)]:
        yield f"labels have stray brackets or quotes ({examples(stray)}); write lists as a|b; {KEEP}"
    if len(keys) > 2 and all(map(_SCORED.fullmatch, keys)):
        yield f"the labels carry scores ({examples(keys)}); list only those that apply, as in a|b; {KEEP}"
    # No part of any list is ever seen in other company, although a list recurs.
    is_inseparable = all(company[key] == 1 for labels in lists for key in labels)
    recurs = any(labellings[labels] > (1 if " " in "".join(labels) else 2) for labels in lists)
    if is_split_at_commas and is_inseparable and recurs:
        yield (
            f"{examples(lists[0])} only ever occur together; if the comma is part of a label, set "
            f"{AS_THEY_ARE}, and if not, `label_separator=,`"
        )
    joint, compounds = _compounds(() if lists else keys, labellings.total())
    if len(compounds) > 1:
        yield (
            f"some labels look like lists of labels ({examples(compounds)}); set "
            f"{setting('label_separator', joint)} to split them; {KEEP}"
        )
    joint, singles = _seen_once(labellings) if not lists else ("", [])
    if singles:
        yield (
            f"labels such as {examples(singles)} occur once, as lists of labels would; set "
            f"{setting('label_separator', joint)} to split them; {KEEP}"
        )


def _is_balanced(text: str) -> bool:
    return all(text.count(opening) == text.count(closing) for opening, closing in ("()", "[]", "{}"))


def _compounds(keys: Collection[str], rows: int = 0) -> tuple[str, list[str]]:
    """The mark that seems to join labels, and the keys that it joins. Many keys for few `rows` are a sign."""
    joints, known = Counter(joint for key in keys for joint in _JOINT.findall(key)), set(keys)
    for joint in (*dict(joints.most_common(8)), " "):
        parts = {key: [part.strip() for part in key.split(joint)] for key in keys if joint in key}
        pieces = Counter(part for split in parts.values() for part in split)
        certain = [key for key in parts if known.issuperset(parts[key])]
        # A label may never stand alone. One that is only ever first, as `very` in `very good`, is none.
        likely = {split[0] for split in parts.values()} & {split[-1] for split in parts.values()}
        likely |= known | {piece for piece, count in pieces.items() if count > 1 and certain}
        compounds = [key for key in parts if likely.issuperset(parts[key]) and known & {*parts[key]}]
        are_many = 0 < 0.3 * rows < len(keys) and joint not in ("-", "_")  # those two also join words
        if 2 * len(compounds) > len(parts) or (certain[1:] and are_many):
            return joint, compounds
        if 2 * len(pieces) <= len(parts) and len(set(map(len, parts.values()))) > 1:
            return joint, list(parts)  # a few words in many combinations, though none stands alone
    return "", []


def _seen_once(labellings: Labellings) -> tuple[str, list[str]]:
    """A mark whose keys seldom recur, and those keys. In few rows, nothing else shows that they are lists."""
    counts, rows = {key: count for (key,), count in labellings.items()}, labellings.total()
    joints = Counter(joint for key in counts for joint in {*_JOINT.findall(key)} - WITHIN_NAMES)
    # A mark that is in every key, as the colon of `HP:01 HP:02`, is more likely part of a label.
    marks = sorted((*dict(joints.most_common(8)), " "), key=lambda joint: all(joint in key for key in counts))
    for joint in marks if rows >= LEAST_ROWS else ():
        holders = [key for key in counts if joint in key]
        singles = sorted(key for key in holders if counts[key] == 1)
        are_many = len(singles) >= max(2, 0.7 * len(holders), (0.1 if joint == " " else 0.05) * rows)
        # Where every key has as many parts and some recur, they are levels of a hierarchy or words of a name.
        if are_many and (len({key.count(joint) for key in counts}) > 1 or len(singles) == rows):
            return joint, singles
    return "", []


def separator_advice(label: str, known: Collection[str]) -> str:
    """For a message about an unknown label: the setting that would split it into known ones, if any."""
    for joint in _JOINT.findall(label):
        if all(part.strip() in known for part in label.split(joint)):
            return f"; to split it, set {setting('label_separator', joint)}"
    return ""


def hash_separator(cells: list[object]) -> str | None:
    """doccano writes a#b and SharePoint a;#b. C# is a label, and so is FOOD#TASTE if no part stands alone."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str)}
    mark = ";#" if any(";#" in text for text in texts) else "#"
    parts = [part for text in texts if mark in text for part in text.split(mark)]
    is_regular = all(part == part.strip() != "" and not {*"|;"} & {*part} for part in parts)
    return mark if is_regular and (not texts.isdisjoint(parts) or _compounds(texts)[0] == mark) else None


def suspicious_labels(keys: list[str]) -> list[str]:
    """Problems about labels that look like slips. They are left alone, since they may be meant."""
    problems = []
    unlikely = {
        *MISSING_VALUES,
        "n/a",
        "N/A",
        "-",
        "?",
        *(["-1"] if "2" in keys and "-2" not in keys else []),
    }
    if odd := [key for key in keys if key in unlikely or _PIECE.search(key)]:
        problems.append(f"Some labels look like missing values or pieces of a list ({examples(odd)}).")
    joint, compounds = _compounds(keys)
    if compounds:
        problems.append(
            f"Some labels are other labels joined by {'spaces' if joint == ' ' else repr(joint)} "
            f"({examples(compounds)}); if they are lists, set `label_separator`."
        )
    return problems
