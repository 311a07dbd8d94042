"""One table file, streamed row by row."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from ral_ray.corpus.files import lines_of, open_text, parse_json, read_json, reading
from ral_ray.corpus.settings import DatasetConfig, split_suffix
from ral_ray.corpus.tables.cells import CellError, is_blank
from ral_ray.corpus.tables.grids import NumberedRows, delimited_rows, workbook_rows
from ral_ray.corpus.tables.names import USUAL_NAMES, original, plain
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError

SAMPLE_ROWS = 1000

SAVE_AS_TABLE = "save the texts and labels as CSV or JSON Lines"
UNREADABLE = {
    **dict.fromkeys((".xls", ".ods", ".xlsb", ".numbers"), "save it as .xlsx"),
    **dict.fromkeys((".ris", ".bib", ".nbib", ".enw"), "export the references as CSV, as Zotero can"),
    **dict.fromkeys((".doc", ".docx", ".pdf", ".rtf", ".html", ".xml", ".db", ".sqlite"), SAVE_AS_TABLE),
    **dict.fromkeys((".pkl", ".pickle", ".feather", ".arrow", ".sav", ".dta", ".rds"), SAVE_AS_TABLE),
    ".arff": "save it as CSV, as Weka can",
    ".spacy": "write each document's `to_json()` as a line of a .jsonl file",
}

Row = dict[str, Any]
Result = TypeVar("Result")


class Table:
    """Can be iterated more than once. A row maps column names, as the file spells them, to cells."""

    def __init__(self, file: Path, dataset: DatasetConfig) -> None:
        self.file = file
        self.dataset = dataset

    def __iter__(self) -> Iterator[Row]:
        return (row for _, row in self.numbered_rows())

    def map(self, convert: Callable[[Row], Result]) -> Iterator[Result]:
        return map(itemgetter(1), self.numbered(convert))

    def numbered(self, convert: Callable[[Row], Result]) -> Iterator[tuple[int, Result]]:
        """Converts each row, and adds the place to the message about a bad cell."""
        for number, row in self.numbered_rows():
            try:
                yield number, convert(row)
            except CellError as error:
                raise UserError(f"{self.file}, row {number}: {error}") from error

    @cached_property
    def sample(self) -> list[Row]:
        return list(islice(self, SAMPLE_ROWS))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.sample)))

    def scan(self) -> None:
        """Adds the rows that bring a new column to the sample, since a JSON key can first appear anywhere."""
        known = set(self.columns)
        for row in self if len(self.sample) == SAMPLE_ROWS else ():
            if not known.issuperset(row):
                self.sample.append(row)
                self.columns.extend(column for column in row if column not in known)
                known.update(row)

    def cells(self, column: str) -> list[Any]:
        """Those of the sample that are not blank."""
        return [cell for row in self.sample if not is_blank(cell := row.get(column))]

    def find(self, names: Iterable[str]) -> list[str]:
        """The columns with any of these names, in the order of the names."""
        return [column for name in names for column in self.columns if plain(column) == plain(name)]

    def require(self, name: str) -> str:
        """The column with this name or, failing that, this number."""
        if name in self.columns or not self.sample:
            return name
        if name.isdecimal() and 0 < int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        if not self.find([name]):
            self.scan()
        if found := self.find([name]):
            return found[0]
        raise UserError(f"{self.file}: no column is named {name!r}; it has {examples(self.columns, 12)}")

    def with_copies(self, columns: Iterable[str]) -> list[str]:
        """Each column, and the later ones under the same header."""
        copies = [other for other in self.columns if original(other) != other]
        found = ((name, *(other for other in copies if original(other) == name)) for name in columns)
        return list(dict.fromkeys(chain.from_iterable(found)))

    def numbered_rows(self) -> NumberedRows:
        stem, suffix = split_suffix(self.file)
        if advice := UNREADABLE.get(ending := suffix or Path(stem).suffix.lower()):
            raise UserError(f"{self.file}: a {ending} file like this is not read; {advice}")
        match suffix:
            case ".json" | ".jsonl" | ".ndjson":
                return _json_rows(self.file, self.dataset.encoding)
            case ".parquet":
                return _parquet_rows(self.file)
            case ".xlsx" | ".xlsm":
                return workbook_rows(self.file, self.dataset)
            case _:
                return delimited_rows(self.file, self.dataset)


def _json_rows(file: Path, encoding: str) -> NumberedRows:
    for number, row in _json_values(file, encoding):
        if isinstance(row, dict):
            yield number, row
        elif isinstance(row, list) and list(map(type, row)) == [str, dict]:  # spaCy's training pairs
            yield number, {"text": row[0], **row[1]}
        else:
            raise UserError(
                f'{file}, row {number}: expected an object, as in {{"text": "...", "labels": []}}'
            )


def _json_values(file: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    """The content decides between JSON and JSON Lines, since arXiv and Yelp name the latter `.json`."""
    with open_text(file, encoding) as text:
        lines = ((number, line) for number, line in enumerate(lines_of(text, file), 1) if not line.isspace())
        top = list(islice(lines, 2))
        if len(top) != 1 and all(line.strip()[0] + line.strip()[-1] in ("{}", "[]") for _, line in top[:1]):
            for number, line in chain(top, lines):
                yield number, parse_json(line, file, number)
        else:
            yield from enumerate(_records(read_json(file, encoding)), 1)


def _records(document: Any) -> list[Any]:
    """The rows of a JSON document: a list, bare or wrapped; a table by columns or by ids; or one row."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    has_columns, values = not USUAL_NAMES.isdisjoint(map(plain, document)), list(document.values())
    kinds = set(map(type, values))
    if has_columns and kinds == {list} and len(set(map(len, values))) == 1:
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    if has_columns and kinds == {dict} and all(map(str.isdecimal, values[0])):  # as pandas writes it
        return [
            {column: cells.get(key) for column, cells in document.items()}
            for key in sorted(values[0], key=int)
        ]
    if has_columns or isinstance(document.get("data"), dict):
        return [document]
    if kinds == {dict}:
        return [{"id": key, **row} for key, row in document.items()]
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    return lists[0] if len(lists) == 1 else [document]


def _parquet_rows(file: Path) -> NumberedRows:
    with reading(file, pa.ArrowException), pq.ParquetFile(file) as parquet:
        batches = parquet.iter_batches(SAMPLE_ROWS)
        yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
