"""Decides which columns of a table give the id, the text and the labels, and says what it leaves out."""

import copy
import re
from collections.abc import Iterable
from functools import cache

from ral_ray.corpus.tables import names
from ral_ray.corpus.tables.cells import VERDICTS, CellError, LabelLists, as_mark, is_blank
from ral_ray.corpus.tables.marks import mark_columns
from ral_ray.corpus.tables.names import original, plain, stem, words_of
from ral_ray.corpus.tables.table import Table
from ral_ray.corpus.wording import examples, setting
from ral_ray.errors import UserError

PROFILED_CELLS = 200
TEXT_WORDS = {*names.TEXT_NAMES, *names.OTHER_TEXT_NAMES}
LABEL_STEMS = set(map(stem, (*names.LABEL_NAMES, *names.OTHER_LABEL_NAMES)))
# Chinese, Japanese and Thai have no spaces, so two characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{2}|(?<!\S)[^\W\d_][^\s\d/@_]*(?!\S)")
_NUMBER = re.compile(r"[\W\d_TZ]*\d[\W\d_TZ]*")  # or a date


class Roles:
    """The columns of one table by role. A setting decides; then the usual names; then the cells.

    `lists` reads a label cell. Without it, no labels are looked for. `taken` columns have another use.
    """

    def __init__(self, table: Table, lists: LabelLists | None, taken: Iterable[str] = ()) -> None:
        self.table, self._parser, chosen = table, lists, table.dataset.columns
        self.notes: list[str] = []
        self._cells = cache(lambda column: [str(cell) for cell in table.cells(column)[:PROFILED_CELLS]])
        self.ids = self._named(chosen.id) or table.find(names.ID_NAMES)[:1]
        self.texts = self._named(chosen.text)
        self.titles: list[str] = []
        self.verdicts = self._named(chosen.verdict) if lists else []
        self.lists = self._named(chosen.labels) if lists else []  # each names some of a text's labels
        self.marks: list[str] = []  # each is a label, with 0 or 1 in its cells
        self._taken = list(taken) + ([] if lists else table.find(_listed(chosen.labels)))
        if not self.texts:
            self._find_text()
        if lists and chosen.labels is None:
            self._find_labels()
        elif isinstance(chosen.labels, tuple) and self.lists:
            self._sort_labels()
        single = self.marks + self.ids
        if repeated := [original(c) for c in table.with_copies(single) if original(c) not in (c, "")]:
            raise UserError(f"{table.file}: more than one column is named {examples(repeated)}")

    @property
    def others(self) -> list[str]:
        used = {*self.ids, *self.texts, *self.lists, *self.marks, *self.verdicts, *self._taken}
        return [column for column in self.table.columns if column not in used]

    def __str__(self) -> str:
        chosen = self.table.dataset.columns
        labels = f"labels from {'the 0/1 columns ' * bool(self.marks)}{examples(self.lists or self.marks, 8)}"
        parts = [
            f"id from {examples(self.ids) or 'the row number'}",
            f"text from {' + '.join(examples([column]) for column in self.texts)}",
            *[labels if self.marks or self.lists else "no labels"] * bool(self._parser),
            *(f"verdicts from {examples([column])}" for column in self.verdicts),
        ]
        is_settled = chosen.text and (chosen.labels is not None or not self._parser)
        unread = [] if is_settled else [column for column in self.others if self._cells(column)]
        return ", ".join(parts) + (f"; not read: {examples(unread, 8)}" if unread else "")

    def label_candidates(self) -> list[str]:
        """The unread columns whose cells are a few short names that recur."""
        return [column for column in self.others if self._could_be_labels(column)]

    def _named(self, chosen: str | tuple[str, ...] | None) -> list[str]:
        return self.table.with_copies(map(self.table.require, _listed(chosen)))

    def _free(self, usual: Iterable[str]) -> list[str]:
        others = self.others
        return [column for column in self.table.find(usual) if column in others]

    def _find_text(self) -> None:
        prose = [column for column in self.others if self._is_prose(column)]
        body = self._free(names.TEXT_NAMES)[:1] or self._free(names.OTHER_TEXT_NAMES)[:1]
        alike = [c for c in prose if (TEXT_WORDS & {*words_of(c)} or c == "data") and not _names_labels(c)]
        self.titles = self._free(names.TITLE_NAMES)[:1]
        is_outright = bool(body) and plain(body[0]) == "text"
        if not self.titles and not is_outright:
            # A `subject` can be an e-mail's, or a category.
            found = (column for column in self._free(names.OTHER_TITLE_NAMES) if column not in body)
            self.titles = [c for c in found if plain(c) != "subject" or self._is_varied(c, 0.5)][:1]
        if not body and len(alike := [column for column in alike if column not in self.titles]) == 1:
            body = alike
        self.texts = self.titles + self.table.with_copies(body)
        left = [column for column in prose if column not in self.texts]
        # Beside longer sentences, or as long ones that are named like a text, this is seldom all the text.
        words = sum(map(self._words, body))
        filled = [column for column in left if 4 * len(self.table.cells(column)) > len(self.table.sample)]
        is_doubtful = any(words <= 1.5 or self._words(c) > (0.8 if c in alike else 2) * words for c in filled)
        if not self.texts or (is_doubtful and not is_outright):
            raise UserError(f"{self.table.file}: {self._no_text(left)}")
        named = self._free((*names.TITLE_NAMES, *names.TEXT_NAMES, *names.OTHER_TEXT_NAMES))
        self._note("text", self.texts, [column for column in self.others if column in left + named])

    def _no_text(self, prose: list[str]) -> str:
        wanted = [*self.texts, *prose][:4]
        advice = setting("columns.text", wanted if wanted[1:] else wanted[0]) if wanted else "`columns.text`"
        if self.texts:
            alone = setting("columns.text", self.texts if self.texts[1:] else self.texts[0])
            return (
                f"{examples(prose)} may be text as well as {examples(self.texts)}; "
                f"name the columns to read, as in {advice} or {alone}"
            )
        columns = self.table.columns
        shown = f"no text column among {examples(columns, 12)}"
        if self.table.find(names.USUAL_NAMES) or not prose:
            return f"{shown}; set {advice}"
        labels = [column for column in columns if column not in prose and not self._is_varied(column, 0.9)]
        numbers = f"columns.text={columns.index(prose[0]) + 1}"
        numbers += f" columns.labels={columns.index(labels[0]) + 1}" if labels else ""
        ways = [f"`{numbers}` if there is no header"]
        # In a file without a header, the first row looks like the others.
        if not any(column in self._cells(column) or _NUMBER.fullmatch(column) for column in columns):
            ways.insert(0, advice)
        if self.table.file.suffix == ".txt":
            ways.append("`format=lines` if each line is a text")
        return f"{shown}; set {', or '.join(ways)}"

    def _find_labels(self) -> None:
        table, people = self.table, self.table.find(names.ANNOTATOR_NAMES)
        others = [column for column in self.others if original(column) and column not in people]
        marks = mark_columns(table.sample, others)
        named = self._free(names.LABEL_NAMES)[:1]
        # A column such as `topic` may itself be one of several 0/1 columns.
        if named and named[0] in marks and len(marks) > 1 and not plain(named[0]).startswith("label"):
            named = []
        usual = [c for c in others if stem(c) in LABEL_STEMS and c not in marks and self._is_readable(c)]
        named = named or [column for column in usual if re.search(r"\d$", column)][:1]
        if not named:
            # The whole table, since a rare label's first mark can come late.
            marks = mark_columns(table, [c for c in others if c in marks or len(self._cells(c)) < 50])
            self._refuse_flags(marks, usual)
            self.marks, named = marks, [] if marks else usual[:1]
        if named:
            self.lists = self._series(named[0], others, marks)
            self._refuse_verdicts()
        if self.marks or self.lists:
            self._note("labels", self.marks or self.lists, list(filter(self._could_add_labels, self.others)))

    def _refuse_flags(self, marks: list[str], usual: list[str]) -> None:
        """A 0/1 column may be a mere flag: if it stands alone beside a column of labels, or by its name."""
        if rivals := len(marks) == 1 and (usual or list(filter(self._has_lists, self.label_candidates()))):
            raise UserError(
                f"{self.table.file}: the labels could be in {examples(rivals)} or in {examples(marks)}; set "
                f"{setting('columns.labels', rivals[0])} or {setting('columns.labels', marks)}"
            )
        progress = [column for column in self.table.find(names.PROGRESS_NAMES) if column in marks]
        if progress and len(progress) < len(marks):
            raise UserError(
                f"{self.table.file}: is {examples(progress)} a label? List the 0/1 columns that are, as in "
                + setting("columns.labels", [column for column in marks if column not in progress])
            )

    def _series(self, first: str, others: list[str], marks: list[str]) -> list[str]:
        """`label2` or `secondary_label` holds more labels, if its cells are of the first column's kind."""
        series, opinions = [first], []
        for column in (c for c in others if stem(c) == stem(first) and c != first):
            filled = [row for row in self.table.sample if not is_blank(row.get(column))]
            is_alike = self._is_numeric(column) == self._is_numeric(first) and not {first, column} <= {*marks}
            if 2 * sum(row[column] == row.get(first) for row in filled) > len(filled):
                opinions.append(column)  # It repeats the first, as a second annotator would.
            elif is_alike or not filled:
                series.append(column)
        if opinions and first not in self.table.find(names.LABEL_NAMES):
            raise UserError(
                f"{self.table.file}: {examples([first, *opinions])} look like several opinions; "
                f"choose one with {setting('columns.labels', first)}, "
                f"or join them with {setting('columns.labels', [first, *opinions])}"
            )
        return series

    def _sort_labels(self) -> None:
        """A list in the settings names either 0/1 columns or columns of label names."""
        filled = [column for column in self.lists if self._cells(column)]
        marks = mark_columns(self.table.sample, filled)
        if marks == filled:
            self.marks, self.lists = self.lists, []
        elif marks and not all(map(self._is_numeric, filled)):
            raise UserError(
                f"{self.table.file}: `columns.labels` mixes 0/1 columns ({examples(marks)}) with others "
                f"({examples([column for column in filled if column not in marks])}); list one kind"
            )

    def _refuse_verdicts(self) -> None:
        labels = self.lists if self.lists[1:] else self.lists[0]
        for column in self._free(names.VERDICT_NAMES) if not self.verdicts else ():
            verdicts = {VERDICTS.get(cell.strip().lower(), as_mark(cell)) for cell in self._cells(column)}
            if self._is_verdict(column) and False in verdicts:
                raise UserError(
                    f"{self.table.file}: {column!r} may say whether the labels in {self.lists[0]!r} apply; "
                    f"if so, set {setting('columns.verdict', column)}, "
                    f"and if not, {setting('columns.labels', labels)}"
                )

    def _note(self, role: str, taken: list[str], left: list[str]) -> None:
        if left := [column for column in left if self._cells(column)]:
            self.notes.append(
                f"Took the {role} of {self.table.file.name} from {examples(taken, 12)} and not "
                f"{examples(left, 12)}; `columns.{role}` sets this."
            )

    def _words(self, column: str) -> float:
        cells = self._cells(column)
        return sum(len(_WORD.findall(cell[:300])) for cell in cells) / max(len(cells), 1)

    def _is_varied(self, column: str, share: float) -> bool:
        return len(set(self._cells(column))) > share * len(self._cells(column))

    def _is_prose(self, column: str) -> bool:
        """Sentences, and not categories, which recur, nor the Capitalised Names of people and places."""
        is_text = self._words(column) >= 3 and isinstance(self.table.cells(column)[0], str)
        if not is_text or stem(column) in (*LABEL_STEMS, "keyword", "suggestion"):
            return False
        words = _WORD.findall(" ".join(cell[:300] for cell in self._cells(column)))
        is_named = sum(map(str.istitle, words)) > 0.7 * len(words)
        return not is_named and (self._is_varied(column, 0.2) or self._words(column) >= 6)

    def _is_numeric(self, column: str) -> bool:
        return all(map(_NUMBER.fullmatch, self._cells(column)))

    def _is_verdict(self, column: str) -> bool:
        cells = self._cells(column)
        return sum(c.strip().lower() in VERDICTS or as_mark(c) is not None for c in cells) > 0.8 * len(cells)

    def _labels_in(self, column: str) -> list[list[str]]:
        """Nothing for a column that cannot be read as labels."""
        parser = copy.deepcopy(self._parser) or LabelLists(None)
        try:
            return [parser.parse(cell) or [] for cell in self.table.cells(column)[:PROFILED_CELLS]]
        except CellError:
            return []

    def _is_readable(self, column: str) -> bool:
        is_fraction = any(re.fullmatch(r"0\.\d*[1-9]\d*", cell) for cell in self._cells(column))
        return any(self._labels_in(column)) and not is_fraction

    def _has_lists(self, column: str) -> bool:
        lists = self._labels_in(column)
        alone = {labels[0] for labels in lists if len(labels) == 1}
        return any(len(labels) > 1 and alone.issuperset(labels) for labels in lists)

    def _could_be_labels(self, column: str) -> bool:
        found = [label for labels in self._labels_in(column) for label in labels]
        recurs = len(set(found)) < 0.8 * len(found) or len(found) < 10
        are_names = bool(found) and all(len(label) < 80 for label in found) and not self._is_numeric(column)
        return recurs and are_names and any(as_mark(label) is None for label in found)

    def _could_add_labels(self, column: str) -> bool:
        if _names_labels(column) or self._is_verdict(column):
            return True
        if self.marks:
            return self._could_be_labels(column) or set(map(as_mark, self._cells(column))) != {None}
        known = {label for labels in self._labels_in(self.lists[0]) for label in labels}
        is_shared = any(known.intersection(labels) for labels in self._labels_in(column))
        return not self._is_numeric(column) and (is_shared or self._has_lists(column))


def _names_labels(column: str) -> bool:
    return any(stem(word.removeprefix("sub")) in LABEL_STEMS for word in words_of(column))


def _listed(chosen: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (chosen,) if isinstance(chosen, str) else chosen or ()
