"""Gathers a reader's records into compact columns, a batch at a time."""

from array import array
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.limits import check_label, check_text
from ral_ray.corpus.reader import Reader
from ral_ray.corpus.tables.cells import normalised

BATCH_ROWS = 10_000
SPLITS: tuple[SplitName, ...] = ("pool", "validation", "test")


@dataclass(frozen=True)
class Rows:
    """Every record of a source, in the order read."""

    ids: pa.LargeStringArray
    texts: pa.LargeStringArray
    text_hashes: NDArray[np.uint64]  # finds repeats without a second copy of the texts
    labels: csr_array
    label_keys: list[str]  # in order of first appearance
    is_labelled: NDArray[np.bool_]
    by_split: dict[SplitName, NDArray[np.intp]]  # row numbers, for the splits that the source has


class _Strings:
    """A growing Arrow column. Only the latest batch is held as Python objects."""

    def __init__(self) -> None:
        self._chunks: list[pa.Array] = []
        self._batch: list[bytes] = []

    def append(self, value: str) -> None:
        self._batch.append(_utf8(value))
        if len(self._batch) == BATCH_ROWS:
            self._flush()

    def finish(self) -> pa.LargeStringArray:
        self._flush()
        return pa.concat_arrays(self._chunks)

    def _flush(self) -> None:
        self._chunks.append(pa.array(self._batch, pa.large_string()))
        self._batch = []


def _utf8(text: str) -> bytes:
    """JSON can hold half of an emoji, which UTF-8 cannot."""
    return text.encode(errors="replace")


def text_hash(text: str) -> bytes:
    """The same for texts that differ only in white space."""
    return blake2b(_utf8(normalised(text)), digest_size=8).digest()


def gather(reader: Reader) -> Rows:
    ids, texts = _Strings(), _Strings()
    hashes, is_labelled, split_codes = bytearray(), bytearray(), bytearray()
    label_columns, label_ends = array("i"), array("q", [0])
    column_of: dict[str, int] = {}
    files = reader.files()
    for split in (split for split in SPLITS if split in files):
        for file, record in ((path, record) for path in files[split] for record in reader.read(path)):
            text_id, text = record.id or f"row-{len(is_labelled) + 1}", record.text.strip()
            check_text(file, text_id, text)
            ids.append(text_id)
            texts.append(text)
            hashes += text_hash(text)
            is_labelled.append(record.labels is not None)
            split_codes.append(SPLITS.index(record.split or split))
            for key in dict.fromkeys(record.labels or ()):
                label_columns.append(column_of.setdefault(key, len(column_of)))
                check_label(file, key, len(column_of))
            label_ends.append(len(label_columns))
    labels = csr_array(
        (np.ones(len(label_columns), bool), np.asarray(label_columns), np.asarray(label_ends)),
        shape=(len(is_labelled), len(column_of)),
    )
    return Rows(
        ids=ids.finish(),
        texts=texts.finish(),
        text_hashes=np.frombuffer(hashes, np.uint64),
        labels=labels,
        label_keys=[_utf8(key).decode() for key in column_of],
        is_labelled=np.frombuffer(is_labelled, bool),
        by_split=_by_split(np.frombuffer(split_codes, np.uint8), list(files)),
    )


def _by_split(codes: NDArray[np.uint8], with_files: list[SplitName]) -> dict[SplitName, NDArray[np.intp]]:
    if len(with_files) == 1 and len(np.unique(codes)) <= 1:  # A single split is no division at all.
        return {"pool": np.arange(len(codes))}
    numbers = {split: np.flatnonzero(codes == code) for code, split in enumerate(SPLITS)}
    return {split: rows for split, rows in numbers.items() if len(rows) or split in with_files}
