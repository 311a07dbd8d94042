"""One corpus, shared by its trials. Pool labels leave only by purchase, and test labels never do."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from ral_ray.arrays import Labels, Rows
from ral_ray.classifiers.metrics import Scores, f1_scores
from ral_ray.corpus.corpus import Corpus, SplitName
from ral_ray.pool.cache import read_shard, shard_path, write_shard

SHARD_SIZE = 512
SAMPLE_SIZE = 8 * SHARD_SIZE  # pool statistics come from this many of the first rows

TextSet = SplitName | Literal["label_names"]


def shards_holding(rows: Rows) -> tuple[list[int], Rows]:
    """The numbers of the shards, and where each row lies once those shards are joined."""
    numbers, shard_of_row = np.unique(rows // SHARD_SIZE, return_inverse=True)
    return numbers.tolist(), shard_of_row * SHARD_SIZE + rows % SHARD_SIZE


@dataclass(frozen=True)
class Outline:
    label_keys: list[str]
    sizes: dict[TextSet, int]


class Pool:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._texts: dict[TextSet, pa.Array] = {name: split.texts for name, split in corpus.splits.items()}
        self._texts["label_names"] = pa.array(corpus.label_names)
        self._shards: dict[tuple[str, TextSet, int], pa.Table | None] = {}
        self._times_assigned: Counter[tuple[str, TextSet, int]] = Counter()

    def outline(self) -> Outline:
        return Outline(self._corpus.label_keys, {name: len(texts) for name, texts in self._texts.items()})

    def texts(self, split: TextSet, rows: Rows) -> list[str]:
        return self._texts[split].take(rows).to_pylist()

    def buy(self, rows: Rows) -> tuple[list[str], Labels]:
        """The ids and gold labels of pool texts."""
        pool = self._corpus.splits["pool"]
        return pool.ids.take(rows).to_pylist(), pool.labels[rows].toarray()

    def validation_labels(self) -> Labels:
        return self._corpus.splits["validation"].labels.toarray()

    def score_on_test(self, predicted: Labels) -> Scores:
        return f1_scores(self._corpus.splits["test"].labels.toarray(), predicted)

    def assign_shard(self, key: str, split: TextSet, numbers: list[int]) -> tuple[int, list[str]] | None:
        """The number and texts of a shard for the caller to compute, or None once all are there.

        Callers get different shards for as long as there are any, so they share the work. Nobody
        waits for anybody, so a caller that dies holds nothing up.
        """
        missing = [number for number in numbers if self._shard(key, split, number) is None]
        if not missing:
            return None
        number = min(missing, key=lambda number: self._times_assigned[key, split, number])
        self._times_assigned[key, split, number] += 1
        return number, self._shard_texts(split, number)

    def store_shard(self, key: str, split: TextSet, number: int, shard: pa.Table) -> None:
        if self._shard(key, split, number) is None:
            path = shard_path(key, self._shard_texts(split, number))
            write_shard(path, shard)
            # The mapped file costs no memory of our own.
            self._shards[key, split, number] = read_shard(path) or shard

    def shards(self, key: str, split: TextSet, numbers: list[int]) -> dict[int, pa.Table]:
        """Those of the shards that have been computed."""
        found = {number: self._shard(key, split, number) for number in numbers}
        return {number: shard for number, shard in found.items() if shard is not None}

    def _shard(self, key: str, split: TextSet, number: int) -> pa.Table | None:
        if (key, split, number) not in self._shards:
            self._shards[key, split, number] = read_shard(shard_path(key, self._shard_texts(split, number)))
        return self._shards[key, split, number]

    def _shard_texts(self, split: TextSet, number: int) -> list[str]:
        return self._texts[split].slice(number * SHARD_SIZE, SHARD_SIZE).to_pylist()
