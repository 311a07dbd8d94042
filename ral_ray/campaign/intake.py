"""Takes a file's texts into the record, each once, with the labels that they already have."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ral_ray.campaign.labels import KnownLabels, as_answer
from ral_ray.campaign.record import Answer, Details, Record
from ral_ray.campaign.settings import MAX_TEXTS
from ral_ray.campaign.verdicts import author_named, login_name, verdicts
from ral_ray.corpus.cleaning import Drop, dropping, unique_ids
from ral_ray.corpus.load import open_reader
from ral_ray.corpus.reader import TITLE
from ral_ray.corpus.readers.table import TableReader
from ral_ray.corpus.rows import RecordTable, gather
from ral_ray.corpus.settings import DataConfig, DatasetConfig
from ral_ray.corpus.tables.cells import CellError
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError

HINT = "; if the file's labels are not meant as answers, set `columns.labels=[]`"


@dataclass(frozen=True)
class Intake:
    texts: int  # that are new to the campaign
    answers: int  # that came with the file
    labels: list[str]  # all that the campaign now has
    problems: list[str]


class Source(NamedTuple):
    dataset: DatasetConfig
    rows: RecordTable
    answers: dict[int, Answer]  # by row
    notes: list[str]


def take_in(record: Record, source: Source) -> Intake:
    dataset, rows, answers, problems = source
    if record.text_count() + len(rows.ids) > MAX_TEXTS:
        raise UserError(f"{dataset.path}: a campaign holds at most {MAX_TEXTS:,} texts; give a sample")
    usable, drop = dropping(rows, problems)
    for split in ("validation", "test"):
        if split in rows.by_split:
            held_out = rows.by_split[split]
            drop(held_out, f"of the {split} split, which stays held out")
            drop(
                np.flatnonzero(np.isin(rows.text_hashes, rows.text_hashes[held_out])),
                f"whose text is in {split}",
            )
    if not usable.any():
        raise UserError(f"{dataset.path}: there is no text to label")

    _drop_repeats(rows, answers, np.flatnonzero(usable), drop)

    numbers = {
        row: record.number_of_hash(rows.text_hashes[row].tobytes()) for row in np.flatnonzero(usable).tolist()
    }
    drop(np.array([row for row in numbers if numbers[row]], np.intp), "whose text the campaign already has")
    taken = pa.array(record.ids(), pa.large_string())
    all_ids = pa.concat_arrays([taken, rows.ids])
    ids = unique_ids(all_ids, np.concatenate([np.ones(len(taken), bool), usable]), problems)[len(taken) :]
    for row in np.flatnonzero(usable).tolist():
        numbers[row] = record.add_text(
            ids[row].as_py(), rows.text_hashes[row].tobytes(), rows.texts[row].as_py()
        )

    if rows.extras:
        record.add_details({number: _details(rows.extras[row]) for row, number in numbers.items() if number})

    given = {number: answers[row] for row, number in numbers.items() if number and row in answers}
    earlier = {text: found.labels for text, found in verdicts(record.history()).items()}
    if clashes := [number for number in given if earlier.get(number, given[number]) != given[number]]:
        names = examples([text.id for text in record.texts(clashes)])
        problems.append(f"Kept the campaign's own answer for {counted(len(clashes), 'text')} ({names}).")
    if given := {number: answer for number, answer in given.items() if number not in earlier}:
        record.add_submission(dataset.path, author_named(login_name(), record), "start", given)
    return Intake(int(usable.sum()), len(given), list(record.labels()), problems)


def _details(extra: Mapping[str, str]) -> Details:
    return Details(len(extra.get(TITLE, "")), {name: cell for name, cell in extra.items() if name != TITLE})


def _drop_repeats(
    rows: RecordTable, answers: dict[int, Answer], numbers: NDArray[np.intp], drop: Drop
) -> None:
    """A labelled copy of a text is the one to keep: somebody has paid for it."""
    order = numbers[np.argsort(~rows.is_labelled[numbers], kind="stable")]
    _, firsts, copy_of = np.unique(rows.text_hashes[order], return_index=True, return_inverse=True)
    pairs = zip(order.tolist(), order[firsts][copy_of].tolist(), strict=True)
    at_odds = [row for row, kept in pairs if row in answers and answers[row] != answers[kept]]
    drop(np.array(at_odds, np.intp), "repeating a text with other labels")
    drop(np.delete(order, firsts), "repeating a text")


def read_source(
    dataset: DatasetConfig, labels: Mapping[str, str], former: Mapping[str, str] | None = None
) -> Source:
    known = KnownLabels(labels, dataset.label_separator, HINT, former)
    reader = open_reader(dataset, DataConfig())
    if isinstance(reader, TableReader):
        reader.label_lists, reader.expects_labels, reader.keeps_extra = known, False, True
    rows = gather(reader)
    answers: dict[int, Answer] = {}
    starts, columns = rows.labels.indptr, rows.labels.indices
    for row in np.flatnonzero(rows.is_labelled).tolist() if dataset.columns.labels != () else ():
        try:  # labels from 0/1 columns or from other formats have not been checked yet
            keys = known.parse([rows.label_keys[column] for column in columns[starts[row] : starts[row + 1]]])
        except CellError as error:
            raise UserError(f"{dataset.path}, id {examples([rows.ids[row].as_py()])}: {error}") from error
        answers[row] = as_answer(keys or [])
    unanswered = pc.binary_length(rows.texts.filter(~rows.is_labelled)).to_numpy().any()
    if answers and not unanswered and all(answer == [] for answer in answers.values()):
        raise UserError(
            f"{dataset.path}: every row says that no label applies{HINT}; "
            "if they are, do the same and then `submit` the file"
        )
    return Source(dataset, rows, answers, reader.notes)
