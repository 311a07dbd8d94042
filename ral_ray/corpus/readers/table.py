"""A table with a text and its labels in each row."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.layout import SPLIT_WORDS, data_files
from ral_ray.corpus.reader import TITLE, Reader, Record
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.corpus.tables.cells import CellError, LabelLists, as_text, as_verdict, is_blank, joined
from ral_ray.corpus.tables.columns import Roles
from ral_ray.corpus.tables.exports import Export, as_meant, unopened
from ral_ray.corpus.tables.marks import LabelsOf, from_marks
from ral_ray.corpus.tables.names import ANNOTATOR_NAMES, SPLIT_NAMES
from ral_ray.corpus.tables.symptoms import MISSING_VALUES, Blanks, Labellings, hash_separator, junk
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError


class TableReader(Reader):
    obeys_columns = True

    def __init__(self, path: Path, dataset: DatasetConfig) -> None:
        super().__init__(path, dataset)
        # A caller that knows the labels can read their cells more strictly, or with None not at all.
        self.label_lists: LabelLists | None = LabelLists(dataset.label_separator)
        self.expects_labels = True  # without it, the labels are known, and most rows may lack them
        self.keeps_extra = False
        self.repeats = "find"
        self._sources: dict[str, str] = {}  # each way of reading, and the first file that was read so
        self._labellings: Labellings = Counter()

    @property
    def source(self) -> str:
        return " ".join(f"{file}{source}." for source, file in self._sources.items()) or "Read no rows."

    def recognises(self) -> bool:
        return True

    def files(self) -> dict[SplitName, list[Path]]:
        files = self.split_files
        if self.path.is_dir():
            used = {file for split in files.values() for file in split}
            if unused := [file.name for file in data_files(self.path) if file not in used]:
                self._note(f"Did not read {counted(len(unused), 'file')} ({examples(unused)}).")
        return files

    @cached_property
    def split_files(self) -> dict[SplitName, list[Path]]:
        return super().files()

    def table(self, file: Path) -> Table:
        return Table(file, self.dataset)

    def read(self, file: Path) -> Iterator[Record]:
        table = self.table(file)
        if not table.sample:
            self._note(f"{file.name} has no rows.")
            return
        parser = None if self.dataset.columns.labels == () else self.label_lists
        table = as_meant(table, parser is not None)
        split_column = self._split_column(table)
        roles = Roles(table, parser, split_column)
        convert, known = self._conversion(roles, split_column), set(table.columns)

        def record(row: Row) -> Record:
            nonlocal roles, convert
            if not known.issuperset(row):  # The rows so far lacked this key, so they were read rightly.
                table.scan()
                known.update(table.columns)
                earlier, roles = roles, Roles(table, parser, split_column)
                if not {*earlier.texts, *earlier.lists, *earlier.marks}.isdisjoint(roles.others):
                    raise CellError("the keys change here; set `columns.text` and `columns.labels`")
                convert = self._conversion(roles, split_column)
            found = convert(row)
            if found.labels is not None and not roles.verdicts:
                cells = map(row.get, roles.lists or roles.marks)
                blanks.add(found.labels, not found.labels and (is_doccano or all(map(is_blank, cells))))
            return found

        # Some of doccano's exports have only these three columns, and `[]` for a text that nobody opened.
        blanks, is_doccano = Blanks(), known == {"id", "text", "label"}
        yield from table.map(record)
        has_own_meaning = isinstance(table, Export) and table.tool
        if self.dataset.blank_labels is None and blanks.look_unanswered and not has_own_meaning:
            raise unopened(file, blanks.count, blanks.rows)
        self._conclude(roles, has_labels=parser is not None)

    def _conclude(self, roles: Roles, has_labels: bool) -> None:
        table = roles.table
        are_known = self.label_lists and self.label_lists.known.issuperset(chain(*self._labellings))
        if self.expects_labels and roles.lists and not self.dataset.label_separator and not are_known:
            has_commas = any(map(_is_bare_list, table.cells(roles.lists[0])))
            if symptom := junk(self._labellings, roles.lists[0], has_commas):
                raise UserError(f"{table.file}, column {examples(roles.lists)}: {symptom}")
        tool = f", as exported by {table.tool}" if isinstance(table, Export) and table.tool else ""
        self._sources.setdefault(f"{tool}: {roles}", table.file.name)
        is_missing = has_labels and not roles.lists and not roles.marks
        if found := is_missing and (roles.label_candidates() or roles.others * self.expects_labels):
            among = examples(found, 12)
            self._note(f"Found no labels in {table.file.name} among {among}; `columns.labels` sets them.")
        self.problems += [note for note in roles.notes if note not in self.problems]
        if roles.verdicts:
            self.repeats = "join"
        elif table.find(ANNOTATOR_NAMES) and self.repeats == "find":
            self.repeats = "ask"

    def _note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def _split_column(self, table: Table) -> list[str]:
        """A folder's file names say the split. A single file can say it in a column."""
        found = table.find(SPLIT_NAMES) if len(self.split_files) == 1 else []
        return [c for c in found[:1] if any(str(x).strip().lower() in SPLIT_WORDS for x in table.cells(c))]

    def _conversion(self, roles: Roles, split_column: list[str]) -> Callable[[Row], Record]:
        ids, texts, labels_of = roles.ids, roles.texts, self._labelling(roles)
        shown = {column: column for column in roles.others} | dict.fromkeys(roles.titles, TITLE)

        above = Record("", "", None)

        def record(row: Row) -> Record:
            nonlocal above
            key = as_text(row.get(ids[0])) if ids else ""
            text = joined(map(row.get, texts)) if texts[1:] else as_text(row.get(texts[0]))
            extra = _extra(row, shown) if self.keeps_extra else None
            if not text and above.id and key in ("", above.id) and _has_names(row, roles.lists):
                self.repeats = "join"  # Merged cells leave a text's further labels on rows of their own.
                return above._replace(labels=labels_of(row))
            if not text:  # Its other cells may hold anything, such as a spreadsheet's totals.
                return (above := Record(key, text, None, None, extra))
            split = _split(row.get(split_column[0])) if split_column else None
            return (above := Record(key, text, labels_of(row), split, extra))

        return record

    def _labelling(self, roles: Roles) -> LabelsOf:
        if roles.marks:
            rivals = roles.label_candidates()
            hint = f" ({examples(rivals)} could hold labels)" if rivals else ""
            is_unlabelled = self.dataset.blank_labels == "unlabelled"
            labels_of = from_marks(roles.table, roles.marks, self.problems, is_unlabelled, hint)
        else:
            labels_of = self._from_lists(roles.table, roles.lists) if roles.lists else lambda row: None
        return self._judged(roles, labels_of) if roles.verdicts else labels_of

    def _from_lists(self, table: Table, columns: list[str]) -> LabelsOf:
        assert self.label_lists is not None
        self.label_lists.separate_at(hash_separator([cell for name in columns for cell in table.cells(name)]))
        parse, meaning, labellings = self.label_lists.parse, self.dataset.blank_labels, self._labellings
        parse_text = lru_cache(100_000)(parse)
        blanks = {"", *(MISSING_VALUES if meaning and not self.dataset.label_separator else ())}
        blanks -= self.label_lists.known

        def labels_of(row: Row) -> list[str] | None:
            labels, is_null, is_filled = None, True, False
            for column in columns:
                if (cell := row.get(column)) != cell:  # NaN, which Parquet keeps apart from null
                    cell = None
                is_null = is_null and cell is None
                if cell.strip() not in blanks if isinstance(cell, str) else cell is not None:
                    is_filled = True
                    if (found := parse_text(cell) if isinstance(cell, str) else parse(cell)) is not None:
                        labellings[tuple(found)] += 1
                        labels = list(dict.fromkeys(labels + found)) if labels else found
            if is_filled or is_null:
                return labels
            if meaning is None:
                self._note(
                    f"Read blank cells in {columns[0]!r} as no label applying; `blank_labels` sets this."
                )
            return None if meaning == "unlabelled" else []

        return labels_of

    def _judged(self, roles: Roles, labels_of: LabelsOf) -> LabelsOf:
        """A rejection says that these labels do not apply, which leaves the others open."""
        verdict, asked = roles.verdicts[0], defaultdict[str, set[str]](set)

        def text_of(row: Row) -> str:
            return joined(map(row.get, roles.texts))

        for text, labels in roles.table.map(
            lambda row: (
                text_of(row),
                text_of(row) and as_verdict(row.get(verdict)) is not None and labels_of(row),
            )
        ):
            asked[text].update(labels or ())
        every = set().union(*asked.values(), self.label_lists.known if self.label_lists else ())
        is_closed = self.dataset.blank_labels == "none"

        def judged(row: Row) -> list[str] | None:
            if (applies := as_verdict(row.get(verdict))) is not False:
                return labels_of(row) if applies else None
            return [] if is_closed or asked[text_of(row)] == every else None

        self._note(
            f"Took a text to have only the labels that {verdict!r} accepts, and none if "
            f"{'it rejects one' if is_closed else f'it rejects all of {examples(sorted(every), 6)}'}."
        )
        return judged


def _has_names(row: Row, lists: list[str]) -> bool:
    """Whether its label cells name something, and do not sum up a spreadsheet."""
    cells = (str(row[column]).strip() for column in lists if not is_blank(row.get(column)))
    return any(not re.fullmatch(r"(?i)[\W\d]*|(grand )?totals?\b.*|sum", cell) for cell in cells)


def _is_bare_list(cell: object) -> bool:
    return isinstance(cell, str) and ", " in cell and cell.lstrip()[0] not in "[{('\""


def _extra(row: Row, shown: dict[str, str]) -> dict[str, str]:
    cells = {name: row.get(column) for column, name in shown.items()}
    return {
        name: as_text(str(cell) if isinstance(cell, list | dict | bytes) else cell)
        for name, cell in cells.items()
    }


def _split(cell: object) -> SplitName:
    word = as_text(cell)
    if word.lower() not in SPLIT_WORDS:
        raise CellError(f"the split is {examples([word])}; expected train, validation or test")
    return SPLIT_WORDS[word.lower()]
