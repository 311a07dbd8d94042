"""What classifiers and rankers may see of a corpus: its texts and their features, but no labels."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

import numpy as np
import pyarrow as pa

from ral_ray.config.section import Section
from ral_ray.config.trial import Method
from ral_ray.features.cache import ShardCache
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import TextSet, shards_holding
from ral_ray.util.arrays import Rows


class Feature(Protocol):
    """Something computed once per text, whatever has been labelled."""

    @property
    def key(self) -> str:
        """Names everything but the text that the values depend on."""

    def compute(self, texts: list[str]) -> pa.Table:
        """A row per text."""


class Texts:
    def __init__(self, pool: TextPool) -> None:
        self._pool = pool
        self._outline = pool.outline()
        self._shards: dict[tuple[str, TextSet], dict[int, pa.Table]] = {}

    @classmethod
    def new(cls, texts: list[str]) -> Self:
        """Texts to predict, as the split `test`. Nothing of them is written to disk."""
        return cls(
            TextPool({"test": pa.array(texts, pa.large_string())}, [], partial(ShardCache, on_disk=False))
        )

    @property
    def label_keys(self) -> list[str]:
        return self._outline.label_keys

    @property
    def feature_seconds(self) -> float:
        """What the features used so far took to compute, here or wherever they were first needed."""
        shards = (shard for held in self._shards.values() for shard in held.values())
        return sum(float(shard.schema.metadata[b"seconds"]) for shard in shards)

    def rows(self, split: TextSet) -> Rows:
        return np.arange(self._outline.sizes[split])

    def read(self, split: TextSet, rows: Rows) -> list[str]:
        return self._pool.texts(split, rows)

    def features(self, feature: Feature, split: TextSet, rows: Rows) -> pa.Table:
        self.prepare(feature, split, rows)
        numbers, positions = shards_holding(rows)
        held = self._shards[feature.key, split]
        return pa.concat_tables(held[number] for number in numbers).take(positions)

    def prepare(self, feature: Feature, split: TextSet, rows: Rows) -> None:
        """Fetches the shards that hold these rows, and computes those that nobody has yet."""
        key, (numbers, _) = feature.key, shards_holding(rows)
        held = self._shards.setdefault((key, split), {})
        while missing := [number for number in numbers if number not in held]:
            while (assigned := self._pool.assign_rows(key, split, missing)) is not None:
                self._pool.keep_features(key, split, assigned, timed(feature, self.read(split, assigned)))
            held |= self._pool.shards(key, split, missing)


@dataclass(frozen=True)
class Context:
    """What every classifier and ranker is built from."""

    texts: Texts
    settings: Method
    seed: int
    own_settings: Section | None = None  # of the ranker that is built from this context


def timed(feature: Feature, texts: list[str]) -> pa.Table:
    started = time.perf_counter()
    shard = feature.compute(texts)
    return shard.replace_schema_metadata({"seconds": str(time.perf_counter() - started)})
