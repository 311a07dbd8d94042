"""Writes the whole pool: people's answers where there are any, and predictions elsewhere."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ral_ray.campaign.folder import CampaignFolder
from ral_ray.campaign.state import CampaignState
from ral_ray.classifiers.metrics import given_labels
from ral_ray.classifiers.trainer import CHUNK_SIZE, TrainedModel
from ral_ray.corpus.tables.cells import NONE
from ral_ray.corpus.tables.table import Row
from ral_ray.errors import UserError
from ral_ray.util.files import check_output, output_file
from ral_ray.util.spreadsheet import MAX_SHEET_ROWS, label_cell, to_sheet

WIDTHS = {"id": 14, "labels": 30, "source": 16, "scores": 20, "text": 90}


def check_pool_file(file: Path, texts: int) -> None:
    if file.suffix.lower() not in (".jsonl", ".csv", ".xlsx"):
        raise UserError(f"{file}: the pool is written as .jsonl, .csv or .xlsx")
    if file.suffix.lower() == ".xlsx" and texts > MAX_SHEET_ROWS:
        raise UserError(f"{file}: a workbook holds at most {MAX_SHEET_ROWS:,} rows; write .csv or .jsonl")
    check_output(file)


def write_pool(file: Path, folder: CampaignFolder, state: CampaignState, model: TrainedModel) -> None:
    as_json, keys = file.suffix.lower() == ".jsonl", list(state.label_names)
    rows = _rows(folder, state, model, all_scores=as_json)
    with output_file(file) as written:
        if as_json:
            written.writelines(f"{json.dumps(row)}\n".encode() for row in rows)
            return
        table = list(rows)
        widths = WIDTHS | {column: 20 for row in table for column in row if column not in WIDTHS}
        for row in table:
            scores = (f"{row['scores'][key]:.3f}" if key in row["scores"] else "" for key in row["labels"])
            row["scores"] = "|".join(scores) if row["scores"] else ""
            row["labels"] = label_cell(row["labels"], keys) or NONE
        written.write(
            to_sheet(file.suffix.lower(), widths, ([row.get(it, "") for it in widths] for row in table))
        )


def _rows(
    folder: CampaignFolder, state: CampaignState, model: TrainedModel, all_scores: bool
) -> Iterator[Row]:
    keys = list(state.label_names)
    columns = {key: column for column, key in enumerate(keys)}
    for start in range(1, state.text_count + 1, CHUNK_SIZE):
        numbers = range(start, min(start + CHUNK_SIZE, state.text_count + 1))
        with folder.reading() as record:
            texts, details = record.texts(numbers), [record.details(number).cells for number in numbers]
        probabilities = state.probabilities(model, [text.text for text in texts])
        for text, cells, chances in zip(texts, details, probabilities, strict=True):
            labels, source = given_labels(keys, chances, model.decide(chances)), "model"
            scored: Iterable[str] = keys if all_scores else labels
            if (found := state.verdicts.get(text.number)) and found.labels is not None:
                labels = [*found.labels, *(key for key in labels if key in found.unknown)]
                source = "person and model" if found.unknown else "person"
                scored = found.unknown
            elif found:
                source = "model (disputed)" if found.disputed else "model (skipped)"
            scores = {key: float(f"{chances.item(columns[key]):.6g}") for key in scored}
            own = {"id": text.id, "labels": labels, "source": source, "scores": scores, "text": text.text}
            yield own | {f"{name} (data)" if name in own else name: cell for name, cell in cells.items()}
