"""A table with a text and its labels in each row."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.layout import SPLIT_WORDS, data_files
from ral_ray.corpus.reader import Reader, Record
from ral_ray.corpus.settings import DatasetConfig
from ral_ray.corpus.tables.cells import CellError, LabelLists, as_text, is_blank, joined
from ral_ray.corpus.tables.marks import LabelsOf, from_marks, mark_columns
from ral_ray.corpus.tables.names import ID_NAMES, LABEL_NAMES, SPLIT_NAMES, TEXT_NAMES, TITLE_NAMES, plain
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError


class TableReader(Reader):
    obeys_columns = True

    def __init__(self, path: Path, dataset: DatasetConfig) -> None:
        super().__init__(path, dataset)
        # A caller that knows the labels can read their cells more strictly, or with None not at all.
        self.label_lists: LabelLists | None = LabelLists(dataset.label_separator)
        self.expects_labels = True

    def recognises(self) -> bool:
        return True

    def files(self) -> dict[SplitName, list[Path]]:
        files = self.split_files
        if self.path.is_dir():
            used = {file for split in files.values() for file in split}
            if unused := [file.name for file in data_files(self.path) if file not in used]:
                self.problems.append(f"Did not read {counted(len(unused), 'file')} ({examples(unused)}).")
        return files

    @cached_property
    def split_files(self) -> dict[SplitName, list[Path]]:
        return super().files()

    def table(self, file: Path) -> Table:
        return Table(file, self.dataset)

    def read(self, file: Path) -> Iterator[Record]:
        table = self.table(file)
        if not table.sample:
            self.problems.append(f"{file.name} has no rows.")
            return
        chosen = self.dataset.columns
        ids = [table.require(chosen.id)] if chosen.id else table.find(ID_NAMES)[:1]
        texts = self._text_columns(table)
        split_column = self._split_column(table)
        labels_of = self._labelling(
            table, [column for column in table.columns if column not in (*ids, *texts, split_column)]
        )

        def record(row: Row) -> Record:
            key, text = joined(map(row.get, ids)), joined(map(row.get, texts))
            if not text:  # Its other cells may hold anything, such as a spreadsheet's totals.
                return Record(key, text, None)
            return Record(key, text, labels_of(row), _split(row.get(split_column)) if split_column else None)

        yield from table.map(record)

    def _text_columns(self, table: Table) -> list[str]:
        if chosen := self.dataset.columns.text:
            return [table.require(name) for name in ([chosen] if isinstance(chosen, str) else chosen)]
        if columns := table.find(TITLE_NAMES)[:1] + self._preferred(table, TEXT_NAMES, "text"):
            return columns
        raise UserError(
            f"{table.file}: no text column among {examples(table.columns, 12)}; "
            "add a header row, or set `columns.text`"
        )

    def _preferred(self, table: Table, names: Sequence[str], setting: str) -> list[str]:
        """At most one column. Says so where another could be meant."""
        found = table.find(names)
        if len(found) > 1 and plain(found[0]) != setting:
            self._note_choice(table, setting, found[:1], found[1:])
        return found[:1]

    def _note_choice(self, table: Table, setting: str, taken: list[str], left: list[str]) -> None:
        self.problems.append(
            f"Took the {setting} of {table.file.name} from {examples(taken, 12)} and not {examples(left)}; "
            f"`columns.{setting}` sets this."
        )

    def _split_column(self, table: Table) -> str | None:
        """A folder's file names say the split. A single file can say it in a column."""
        if len(self.split_files) == 1:
            for column in table.find(SPLIT_NAMES):
                if any(str(row.get(column)).strip().lower() in SPLIT_WORDS for row in table.sample):
                    return column
        return None

    def _labelling(self, table: Table, others: list[str]) -> LabelsOf:
        chosen = self.dataset.columns.labels
        if self.label_lists is None or chosen == ():
            return lambda row: None
        if isinstance(chosen, tuple):
            return self._from_marks(table, [table.require(name) for name in chosen])
        if chosen:
            return self._from_list(table.require(chosen))
        named = [column for column in self._preferred(table, LABEL_NAMES, "labels") if column in others]
        if named:
            marks = mark_columns(table.sample, others)
            # A column such as `topic` may itself be one of several 0/1 columns.
            if named[0] not in marks or len(marks) == 1 or plain(named[0]).startswith("label"):
                if len(marks) > 1:
                    self._note_choice(table, "labels", named, [mark for mark in marks if mark not in named])
                return self._from_list(named[0])
        # The whole table, since a rare label's first mark can come late.
        marks = mark_columns(table, others) if others else []
        left = [column for column in others if column not in marks]
        if marks and left:
            self._note_choice(table, "labels", marks, left)
        elif left and self.expects_labels:
            self.problems.append(
                f"Found no labels in {table.file.name} among {examples(left)}; `columns.labels` sets them."
            )
        return self._from_marks(table, marks) if marks else lambda row: None

    def _from_list(self, column: str) -> LabelsOf:
        assert self.label_lists is not None
        parse, unlabelled = self.label_lists.parse, self.dataset.blank_labels == "unlabelled"
        note = f"Read blank cells in {column!r} as no label applying; `blank_labels` sets this."

        def labels_of(row: Row) -> list[str] | None:
            if is_blank(cell := row.get(column)):
                if unlabelled:
                    return None
                if cell is not None and note not in self.problems:
                    self.problems.append(note)
            return parse(cell)

        return labels_of

    def _from_marks(self, table: Table, columns: list[str]) -> LabelsOf:
        return from_marks(table, columns, self.problems, self.dataset.blank_labels == "unlabelled")


def _split(cell: object) -> SplitName:
    word = as_text(cell)
    if word.lower() not in SPLIT_WORDS:
        raise CellError(f"the split is {examples([word])}; expected train, validation or test")
    return SPLIT_WORDS[word.lower()]
