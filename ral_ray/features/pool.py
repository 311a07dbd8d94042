"""One corpus, shared by its trials. Pool labels leave only by purchase, and test labels never do."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from ral_ray.classifiers.metrics import Scores, f1_scores
from ral_ray.corpus.corpus import Corpus
from ral_ray.features.cache import ShardCache
from ral_ray.features.shards import FeatureStore, TextSet, TextSets
from ral_ray.util.arrays import Labels, Rows


@dataclass(frozen=True)
class Outline:
    label_keys: list[str]
    sizes: dict[TextSet, int]


class Pool:
    def __init__(self, corpus: Corpus, store: Callable[[TextSets], FeatureStore] = ShardCache) -> None:
        self._corpus = corpus
        self._texts: dict[TextSet, pa.Array] = {name: split.texts for name, split in corpus.splits.items()}
        self._texts["label_names"] = pa.array(corpus.label_names)
        self._store = store(self._texts)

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

    def assign_rows(self, key: str, split: TextSet, numbers: list[int]) -> Rows | None:
        return self._store.assign(key, split, numbers)

    def keep_features(self, key: str, split: TextSet, rows: Rows, values: pa.Table) -> None:
        self._store.keep(key, split, rows, values)

    def shards(self, key: str, split: TextSet, numbers: list[int]) -> dict[int, pa.Table]:
        return self._store.shards(key, split, numbers)
