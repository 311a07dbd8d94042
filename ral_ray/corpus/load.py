"""From a dataset's config to a corpus: read, clean, split, filter labels, cap."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ral_ray.config.parsing import validate
from ral_ray.corpus.cleaning import unique_ids, usable_rows
from ral_ray.corpus.corpus import Corpus, Split, SplitName
from ral_ray.corpus.reader import Reader
from ral_ray.corpus.rows import SPLITS, RecordTable, gather
from ral_ray.corpus.settings import READERS, DataConfig, DatasetConfig, locate
from ral_ray.corpus.spellings import with_one_spelling
from ral_ray.corpus.tables.symptoms import suspicious_labels
from ral_ray.corpus.wording import counted
from ral_ray.errors import UserError
from ral_ray.util.plugins import load_class
from ral_ray.util.streams import stream

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 10_000  # each of these texts is scored in every round


def dataset_at(path: str | Path, settings: dict[str, Any]) -> DatasetConfig:
    return validate(DatasetConfig, {"path": str(path)} | settings)


def open_reader(dataset: DatasetConfig, data: DataConfig) -> Reader:
    reader = _choose_reader(locate(dataset, data), dataset)
    if dataset.columns.names() and not reader.obeys_columns:
        raise UserError(
            f"{reader.path}: this format has fixed columns; remove `columns`, or set `format: table`"
        )
    return reader


def _choose_reader(path: Path, dataset: DatasetConfig) -> Reader:
    if name := dataset.format:
        reader = load_class(name, READERS)
        if not (isinstance(reader, type) and issubclass(reader, Reader)):
            raise UserError(f"{path}: format '{name}' is not a subclass of ral_ray.corpus.reader.Reader")
        return reader(path, dataset)
    # Naming the text column says that this is the user's own table.
    names = ("huggingface", "table") if dataset.columns.text else READERS
    readers = (load_class(name, READERS)(path, dataset) for name in names)
    return next(reader for reader in readers if reader.recognises())


def load_corpus(dataset: DatasetConfig, data: DataConfig) -> Corpus:
    reader = open_reader(dataset, data)
    rows = gather(reader)
    problems, names = list(reader.problems), reader.label_names()
    if dataset.similar_labels == "join":
        rows = with_one_spelling(rows, names, problems)
    usable = usable_rows(rows, problems)
    ids = unique_ids(rows.ids, usable, problems)

    columns = _frequent_labels(rows, usable, data.min_label_count)
    labels = rows.labels[:, columns].sorted_indices()
    lost_all_labels = usable & (np.diff(rows.labels.indptr) > 0) & (np.diff(labels.indptr) == 0)
    if rare := len(_frequent_labels(rows, usable, 1)) - len(columns):
        problems.append(
            f"Dropped {counted(rare, 'label')} seen fewer than {data.min_label_count} times, "
            f"and {counted(lost_all_labels.sum(), 'text')} with no other label."
        )
    if not columns:
        problems.append("No text has a label.")

    caps = {"pool": data.max_pool, "validation": data.max_validation, "test": data.max_test}
    splits = {}
    # Labels are filtered after the shuffle, so that min_label_count moves no text to another split.
    for name, shuffled in _shuffled_splits(rows, usable, data.seed).items():
        kept = shuffled[~lost_all_labels[shuffled]][: caps[name]]
        splits[name] = Split(ids.take(kept), rows.texts.take(kept), labels[kept])
        if not len(kept) and caps[name] != 0:
            problems.append(f"The {name} split is empty.")

    keys = [rows.label_keys[column] for column in columns]
    problems += suspicious_labels(keys)
    return Corpus(
        dataset.name, keys, [names.get(key) or key for key in keys], splits, problems, reader.source
    )


def _frequent_labels(rows: RecordTable, usable: NDArray[np.bool_], min_count: int) -> list[int]:
    """Their columns, sorted by key."""
    counts = rows.labels[usable].sum(axis=0)
    return sorted(np.flatnonzero(counts >= min_count).tolist(), key=rows.label_keys.__getitem__)


def _shuffled_splits(
    rows: RecordTable, usable: NDArray[np.bool_], seed: int
) -> dict[SplitName, NDArray[np.intp]]:
    """Row numbers by split. A split that the source lacks is carved from the pool."""
    splits = {
        name: stream(seed, "order", name).permutation(numbers[usable[numbers]])
        for name, numbers in rows.by_split.items()
    }
    pool = splits.get("pool", np.empty(0, np.intp))
    size = min(round(len(pool) * HELD_OUT_SHARE), MOST_HELD_OUT)
    for name in ("test", "validation"):
        if name not in splits:
            splits[name], pool = pool[:size], pool[size:]
    return {name: pool if name == "pool" else splits[name] for name in SPLITS}
