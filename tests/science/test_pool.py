from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pytest

from ral_ray.features.pool import TextPool
from ral_ray.features.shards import SHARD_SIZE
from ral_ray.features.texts import Texts


@dataclass
class Lengths:
    key: str = "lengths"
    computed: list = field(default_factory=list)

    def compute(self, texts):
        self.computed.append(len(texts))
        return pa.table({"length": [len(text) for text in texts]})


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def lengths(corpus, feature, rows):
    found = Texts(TextPool.of(corpus)).features(feature, "pool", np.array(rows))["length"].to_pylist()
    assert found == [len(corpus.splits["pool"].texts[row].as_py()) for row in rows]


def test_only_the_shards_that_are_looked_at_are_computed_and_only_once(corpus):
    feature = Lengths()
    lengths(corpus, feature, [599, 550])
    assert feature.computed == [600 - SHARD_SIZE]
    lengths(corpus, feature, [599, 3, 3])
    assert feature.computed == [600 - SHARD_SIZE, SHARD_SIZE]
    lengths(corpus, other := Lengths("other settings"), [3])
    assert other.computed == [SHARD_SIZE]


def test_callers_get_different_shards_and_take_over_abandoned_ones(corpus):
    pool = TextPool.of(corpus)
    assert [pool.assign_rows("key", "pool", [0, 1])[0] for _ in range(3)] == [0, SHARD_SIZE, 0]


def test_a_damaged_or_unwritable_cache_only_costs_time(corpus, cache, monkeypatch):
    lengths(corpus, feature := Lengths(), [0])
    [shard] = cache.rglob("*.arrow")
    shard.write_bytes(b"damaged")
    lengths(corpus, feature, [0])
    monkeypatch.setenv("XDG_CACHE_HOME", str(shard))
    lengths(corpus, feature, [0])
    assert len(feature.computed) == 3
