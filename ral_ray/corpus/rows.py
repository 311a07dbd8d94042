"""Gathers a reader's records into compact columns, a batch at a time."""

from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.limits import MAX_TEXT_CHARACTERS, check_label, refuse_text
from ral_ray.corpus.reader import Reader
from ral_ray.corpus.tables.cells import normalised
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError

BATCH_ROWS = 10_000
STRAY_REPEATS = 0.05  # the share of texts that may recur with other labels, and still pass for slips
SPLITS: tuple[SplitName, ...] = ("pool", "validation", "test")


@dataclass(frozen=True)
class RecordTable:
    """Every record of a source, in the order read. The rows of a text with a row per label are one."""

    ids: pa.LargeStringArray
    texts: pa.LargeStringArray
    text_hashes: NDArray[np.uint64]  # finds repeats without a second copy of the texts
    labels: csr_array
    label_keys: list[str]  # in order of first appearance
    is_labelled: NDArray[np.bool_]
    by_split: dict[SplitName, NDArray[np.intp]]  # row numbers, for the splits that the source has
    extras: list[Mapping[str, str]]  # empty unless the reader was asked for them


def _as_columns(batch: list[tuple[str, str]]) -> list[pa.Array]:
    """JSON can hold half of an emoji, which UTF-8 cannot."""
    return [
        pa.array([pair[at].encode(errors="replace") for pair in batch], pa.large_string()) for at in (0, 1)
    ]


def text_hash(text: str) -> bytes:
    """The same for texts that differ only in white space."""
    return blake2b(normalised(text).encode(errors="replace"), digest_size=8).digest()


def gather(reader: Reader) -> RecordTable:
    batch: list[tuple[str, str]] = []  # only the latest ids and texts are held as Python objects
    chunks: list[list[pa.Array]] = []
    has_ids = False
    hashes, is_labelled, split_codes = bytearray(), bytearray(), bytearray()
    label_columns, label_ends = array("i"), array("q", [0])
    column_of: dict[str, int] = {}
    extras = []
    files = reader.files()
    for split in (split for split in SPLITS if split in files):
        for file, record in ((path, record) for path in files[split] for record in reader.read(path)):
            text_id, text = record.id or f"row-{len(is_labelled) + 1}", record.text.strip()
            if len(text) > MAX_TEXT_CHARACTERS:
                refuse_text(file, text_id)
            has_ids = has_ids or bool(record.id)
            batch.append((text_id, text))
            if len(batch) == BATCH_ROWS:
                chunks.append(_as_columns(batch))
                batch = []
            hashes += text_hash(text)
            is_labelled.append(record.labels is not None)
            split_codes.append(SPLITS.index(record.split or split))
            if record.extra is not None:
                extras.append(record.extra)
            for key in dict.fromkeys(record.labels or ()):
                if key not in column_of:
                    column_of[key] = len(column_of)
                    check_label(file, key, len(column_of))
                label_columns.append(column_of[key])
            label_ends.append(len(label_columns))
    labels = csr_array(
        (np.ones(len(label_columns), bool), np.asarray(label_columns), np.asarray(label_ends)),
        shape=(len(is_labelled), len(column_of)),
    )
    ids, texts = map(pa.concat_arrays, zip(*chunks, _as_columns(batch), strict=True))
    chunks.clear()
    codes = np.frombuffer(split_codes, np.uint8)
    rows = RecordTable(
        ids=ids,
        texts=texts,
        text_hashes=np.frombuffer(hashes, np.uint64),
        labels=labels,
        label_keys=[key.encode(errors="replace").decode() for key in column_of],
        is_labelled=np.frombuffer(is_labelled, bool),
        by_split=_by_split(codes, list(files)),
        extras=extras,
    )
    if (reader.dataset.repeated_texts or reader.repeats) == "first":
        return rows
    return _with_joined_labels(rows, codes, reader, has_ids)


def _with_joined_labels(
    rows: RecordTable, codes: NDArray[np.uint8], reader: Reader, has_ids: bool
) -> RecordTable:
    """One row for each text of a split, if the table has a row for each of its labels."""
    numbers = np.arange(len(codes))
    first_copy, labelled = numbers.copy(), np.flatnonzero(rows.is_labelled)
    _, firsts, copy_of = np.unique((rows.text_hashes + codes)[labelled], True, True)
    first_copy[labelled] = labelled[firsts][copy_of]
    if not _has_a_row_per_label(rows, first_copy, reader, has_ids):
        return rows
    kept = np.flatnonzero(first_copy == numbers)
    reader.problems.append(
        f"Joined the labels of rows with the same text: {len(codes):,} rows became {len(kept):,}."
    )
    joining = csr_array((np.ones(len(codes), bool), (first_copy, numbers)), shape=(len(codes), len(codes)))
    return RecordTable(
        ids=rows.ids.take(kept),
        texts=rows.texts.take(kept),
        text_hashes=rows.text_hashes[kept],
        labels=joining[kept] @ rows.labels,
        label_keys=rows.label_keys,
        is_labelled=rows.is_labelled[kept],
        by_split={name: np.flatnonzero(np.isin(kept, found)) for name, found in rows.by_split.items()},
        extras=[rows.extras[row] for row in kept] if rows.extras else [],
    )


def _has_a_row_per_label(
    rows: RecordTable, first_copy: NDArray[np.intp], reader: Reader, has_ids: bool
) -> bool:
    """Whether the copies of a text add to its labels. They may instead be slips, or people who disagree."""
    copies = np.flatnonzero(first_copy != np.arange(len(first_copy)))
    at_odds = copies[(rows.labels[copies] != rows.labels[first_copy[copies]]).sum(axis=1) > 0]
    rule = reader.dataset.repeated_texts or reader.repeats
    if not len(at_odds) or rule == "join":
        return bool(len(at_odds))
    texts = np.unique(first_copy[at_odds])
    are_adjacent = np.mean(first_copy[at_odds - 1] == first_copy[at_odds]) > 0.9
    share_ids = np.mean(pc.equal(rows.ids.take(at_odds), rows.ids.take(first_copy[at_odds]))) > 0.9
    if rule == "find" and np.diff(rows.labels.indptr).max() == 1 and (share_ids if has_ids else are_adjacent):
        return True
    found = f"{counted(len(texts), 'text')} ({examples(rows.ids.take(texts[:4]).to_pylist())})"
    slips = STRAY_REPEATS * (rows.is_labelled.sum() - len(copies)) / (5 if are_adjacent or share_ids else 1)
    if rule == "ask" or len(texts) > max(slips, 2):
        raise UserError(
            f"{reader.path}: the rows of {found} differ in their labels; set `repeated_texts=join` to give "
            "a text the labels of all its rows, or `repeated_texts=first` for those of the first"
        )
    reader.problems.append(f"Took the first row's labels for {found}; `repeated_texts=join` takes all.")
    return False


def _by_split(codes: NDArray[np.uint8], with_files: list[SplitName]) -> dict[SplitName, NDArray[np.intp]]:
    if len(with_files) == 1 and len(np.unique(codes)) <= 1:  # A single split is no division at all.
        return {"pool": np.arange(len(codes))}
    numbers = {split: np.flatnonzero(codes == code) for code, split in enumerate(SPLITS)}
    return {split: rows for split, rows in numbers.items() if len(rows) or split in with_files}
