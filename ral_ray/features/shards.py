"""Features are handed out in shards: fixed runs of rows, so that only what is looked at is computed."""

from collections.abc import Mapping
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa

from ral_ray.corpus.corpus import SplitName
from ral_ray.util.arrays import Rows

SHARD_SIZE = 512
SAMPLE_SIZE = 8 * SHARD_SIZE  # pool statistics come from this many of the first rows
WORKING_SET = 40 * SHARD_SIZE  # of a larger pool, the first rows are all that most strategies ever embed

TextSet = SplitName | Literal["label_names"]
TextSets = Mapping[TextSet, pa.Array]


def shards_holding(rows: Rows) -> tuple[list[int], Rows]:
    """The numbers of the shards, and where each row lies once those shards are joined."""
    numbers, shard_of_row = np.unique(rows // SHARD_SIZE, return_inverse=True)
    return numbers.tolist(), shard_of_row * SHARD_SIZE + rows % SHARD_SIZE


def rows_of(shard: int, text_count: int) -> Rows:
    return np.arange(shard * SHARD_SIZE, min((shard + 1) * SHARD_SIZE, text_count))


class FeatureStore(Protocol):
    """Keeps the values of features, each named by its key. Its callers compute them."""

    def assign(self, key: str, split: TextSet, numbers: list[int]) -> Rows | None:
        """Some rows of these shards for the caller to compute, or None once all are there."""

    def keep(self, key: str, split: TextSet, rows: Rows, values: pa.Table) -> None:
        """Takes the values of rows that were assigned."""

    def shards(self, key: str, split: TextSet, numbers: list[int]) -> dict[int, pa.Table]:
        """Those of the shards that have been computed."""
