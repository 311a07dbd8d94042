"""Labels every row of a file, in the file's order."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ral_ray.corpus.load import dataset_at, open_reader
from ral_ray.corpus.readers.table import TableReader
from ral_ray.corpus.rows import RecordTable, gather
from ral_ray.corpus.settings import DataConfig
from ral_ray.corpus.wording import counted
from ral_ray.errors import UserError
from ral_ray.exported.model import Model, Prediction
from ral_ray.features.shards import SHARD_SIZE
from ral_ray.util.files import check_output, output_file
from ral_ray.util.spreadsheet import MAX_SHEET_ROWS, label_cell, to_sheet

WIDTHS = {"id": 14, "labels": 30, "scores": 20, "text": 90}


def predict_file(
    model: Model,
    file: str | Path,
    out: str | Path | None = None,
    report: Callable[[int, int], None] = lambda done, total: None,
    **settings: Any,
) -> tuple[int, list[str]]:
    """Returns the number of rows and the file's problems. Without `out`, JSON Lines go to standard output."""
    suffix = ".jsonl" if out is None else Path(out).suffix.lower()
    if suffix not in (".jsonl", ".csv", ".xlsx"):
        raise UserError(f"{out}: predictions are written as .jsonl, .csv or .xlsx")
    reader = open_reader(dataset_at(file, settings), DataConfig())
    if out is not None:
        sources = [source for split in reader.files().values() for source in split]
        if Path(out).exists() and any(source.exists() and source.samefile(out) for source in sources):
            raise UserError(f"{out}: the predictions would replace the texts; choose another name")
        check_output(Path(out))
    if isinstance(reader, TableReader):
        reader.label_lists = None  # whatever labels the file has, they must not stop a prediction
    rows = gather(reader)
    if suffix == ".xlsx" and len(rows.ids) > MAX_SHEET_ROWS:
        raise UserError(f"{out}: a workbook holds at most {MAX_SHEET_ROWS:,} rows; write .csv or .jsonl")

    predictions = _predictions(model, rows, report)
    with nullcontext(sys.stdout.buffer) if out is None else output_file(Path(out)) as written:
        if suffix == ".jsonl":
            written.writelines(_json_line(text_id, found) for text_id, _, found in predictions)
        else:
            written.write(to_sheet(suffix, WIDTHS, (_cells(*row) for row in predictions)))
    return len(rows.ids), [*dict.fromkeys(reader.notes), *_problems(rows)]


def _predictions(
    model: Model, rows: RecordTable, report: Callable[[int, int], None]
) -> Iterator[tuple[str, str, Prediction]]:
    for start in range(0, len(rows.ids), SHARD_SIZE):
        report(start, len(rows.ids))
        ids, texts = (column[start : start + SHARD_SIZE].to_pylist() for column in (rows.ids, rows.texts))
        yield from zip(ids, texts, model.predict(texts), strict=True)


def _json_line(text_id: str, found: Prediction) -> bytes:
    scores = {key: float(f"{score:.6g}") for key, score in found.scores.items()}
    return f"{json.dumps({'id': text_id, 'labels': found.labels, 'scores': scores})}\n".encode()


def _cells(text_id: str, text: str, found: Prediction) -> list[str]:
    return [
        text_id,
        label_cell(found.labels, found.scores),
        "|".join(f"{found.scores[key]:.3f}" for key in found.labels),
        text,
    ]


def _problems(rows: RecordTable) -> Iterator[str]:
    if blank := np.count_nonzero(pc.binary_length(rows.texts).to_numpy() == 0):
        yield f"Gave no labels and no scores to {counted(int(blank), 'row')} with no text."
    if repeats := len(rows.ids) - pc.count_distinct(rows.ids).as_py():
        yield f"Kept {counted(repeats, 'repeated id')} unchanged."
