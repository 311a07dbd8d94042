"""One table file, streamed row by row."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from ral_ray.corpus.files import lines_of, open_text, parse_json, read_json, reading
from ral_ray.corpus.settings import DatasetConfig, split_suffix
from ral_ray.corpus.tables.cells import CellError
from ral_ray.corpus.tables.grids import NumberedRows, delimited_rows, workbook_rows
from ral_ray.corpus.tables.names import plain
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError

SAMPLE_ROWS = 1000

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
        """Converts each row, and adds the place to the message about a bad cell."""
        for number, row in self.numbered_rows():
            try:
                yield convert(row)
            except CellError as error:
                raise UserError(f"{self.file}, row {number}: {error}") from error

    @cached_property
    def sample(self) -> list[Row]:
        return list(islice(self, SAMPLE_ROWS))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.sample)))

    def find(self, names: Iterable[str]) -> list[str]:
        """The columns with any of these names, in the order of the names."""
        return [column for name in names for column in self.columns if plain(column) == plain(name)]

    def require(self, name: str) -> str:
        if name in self.columns or not self.sample:
            return name
        if found := self.find([name]):
            return found[0]
        raise UserError(f"{self.file}: no column is named {name!r}; it has {examples(self.columns, 12)}")

    def numbered_rows(self) -> NumberedRows:
        match split_suffix(self.file)[1]:
            case ".json" | ".jsonl" | ".ndjson":
                return _json_rows(self.file, self.dataset.encoding)
            case ".parquet":
                return _parquet_rows(self.file)
            case ".xlsx" | ".xlsm":
                return workbook_rows(self.file, self.dataset)
            case ".xls" | ".ods":
                raise UserError(f"{self.file}: this kind of workbook is not supported; save it as .xlsx")
            case _:
                return delimited_rows(self.file, self.dataset)


def _json_rows(file: Path, encoding: str) -> NumberedRows:
    for number, row in _json_values(file, encoding):
        if not isinstance(row, dict):
            raise UserError(
                f'{file}, row {number}: expected an object, as in {{"text": "...", "labels": []}}'
            )
        yield number, row


def _json_values(file: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    """The content decides between JSON and JSON Lines, since arXiv and Yelp name the latter `.json`."""
    with open_text(file, encoding) as text:
        lines = ((number, line) for number, line in enumerate(lines_of(text, file), 1) if not line.isspace())
        first = list(islice(lines, 1))
        if all(line.lstrip().startswith("{") and line.rstrip().endswith("}") for _, line in first):
            yield from ((number, parse_json(line, file, number)) for number, line in chain(first, lines))
        else:
            document = read_json(file, encoding)
            yield from enumerate(document if isinstance(document, list) else [document], 1)


def _parquet_rows(file: Path) -> NumberedRows:
    with reading(file, pa.ArrowException), pq.ParquetFile(file) as parquet:
        batches = parquet.iter_batches(SAMPLE_ROWS)
        yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
