"""Jigsaw's Toxic Comment files. Kaggle keeps the test set's labels in a file of their own."""

from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.layout import companion
from ral_ray.corpus.reader import Reader, Record
from ral_ray.corpus.tables.cells import as_text
from ral_ray.corpus.tables.marks import LabelsOf, from_marks
from ral_ray.corpus.tables.table import Row, Table

LABELS = ("toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate")
NOT_SCORED = "-1"


class ToxicReader(Reader):
    fields = "Jigsaw: id from 'id', text from 'comment_text', labels from the six 0/1 columns"

    def recognises(self) -> bool:
        header = self.head().partition("\n")[0]
        if "comment_text" not in header:
            return False
        is_kaggle_test = header.replace('"', "") == "id,comment_text" and self._test_labels() is not None
        return is_kaggle_test or all(label in header for label in LABELS)

    def read(self, file: Path) -> Iterator[Record]:
        table = Table(file, self.dataset)
        key, text = map(table.require, ("id", "comment_text"))
        labels_of = self._labelling(table) if table.find(LABELS) else self._joined_labelling(key)

        def record(row: Row) -> Record:
            comment = as_text(row.get(text))
            return Record(as_text(row.get(key)), comment, labels_of(row) if comment else None)

        return table.map(record)

    def _test_labels(self) -> Path | None:
        return companion(self.path, "test_labels")

    def _labelling(self, table: Table) -> LabelsOf:
        columns = [table.require(label) for label in LABELS]
        marked = from_marks(table, columns, self.problems, blank_is_unlabelled=False)
        return lambda row: None if as_text(row.get(columns[0])) == NOT_SCORED else marked(row)

    def _joined_labelling(self, key: str) -> LabelsOf:
        labels = {}
        if file := self._test_labels():
            table = Table(file, self.dataset)
            label_key, labels_of = table.require("id"), self._labelling(table)
            labels = dict(table.map(lambda row: (as_text(row.get(label_key)), labels_of(row))))
        else:
            self.problems.append("The test labels are in test_labels.csv, which is missing.")
        return lambda row: labels.get(as_text(row.get(key)))
