"""The texts of a corpus and their features, shared by all who learn from it. There are no labels here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from ral_ray.corpus.corpus import Corpus
from ral_ray.features.cache import ShardCache
from ral_ray.features.shards import FeatureStore, TextSet, TextSets
from ral_ray.util.arrays import Rows


@dataclass(frozen=True)
class Outline:
    label_keys: list[str]
    sizes: dict[TextSet, int]


class TextPool:
    def __init__(
        self, texts: TextSets, label_keys: list[str], store: Callable[[TextSets], FeatureStore] = ShardCache
    ) -> None:
        self._texts, self._label_keys, self._store = texts, label_keys, store(texts)

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        texts: dict[TextSet, pa.Array] = {name: split.texts for name, split in corpus.splits.items()}
        return cls(texts | {"label_names": pa.array(corpus.label_names)}, corpus.label_keys)

    def outline(self) -> Outline:
        return Outline(self._label_keys, {name: len(texts) for name, texts in self._texts.items()})

    def texts(self, split: TextSet, rows: Rows) -> list[str]:
        return self._texts[split].take(rows).to_pylist()

    def assign_rows(self, key: str, split: TextSet, numbers: list[int]) -> Rows | None:
        return self._store.assign(key, split, numbers)

    def missing_shards(self, key: str, split: TextSet, numbers: list[int]) -> list[int]:
        return sorted(set(numbers) - self._store.shards(key, split, numbers).keys())

    def keep_features(self, key: str, split: TextSet, rows: Rows, values: pa.Table) -> None:
        self._store.keep(key, split, rows, values)

    def shards(self, key: str, split: TextSet, numbers: list[int]) -> dict[int, pa.Table]:
        return self._store.shards(key, split, numbers)
