"""Feature shards on disk, found by the texts and the settings that made them."""

import contextlib
import hashlib
import os
from collections import Counter
from pathlib import Path

import pyarrow as pa

from ral_ray.features.shards import SHARD_SIZE, TextSet, TextSets, rows_of
from ral_ray.util.arrays import Rows
from ral_ray.util.files import write_atomically


class ShardCache:
    """The feature store of sweeps. A shard is computed whole, so no value depends on who asked first."""

    def __init__(self, texts: TextSets, on_disk: bool = True) -> None:
        self._texts, self._on_disk = texts, on_disk
        self._shards: dict[tuple[str, TextSet, int], pa.Table | None] = {}
        self._times_assigned: Counter[tuple[str, TextSet, int]] = Counter()

    def assign(self, key: str, split: TextSet, numbers: list[int]) -> Rows | None:
        """Callers get different shards for as long as there are any, so they share the work.

        Nobody waits for anybody, so a caller that dies holds nothing up.
        """
        missing = [number for number in numbers if self._shard(key, split, number) is None]
        if not missing:
            return None
        number = min(missing, key=lambda number: self._times_assigned[key, split, number])
        self._times_assigned[key, split, number] += 1
        return rows_of(number, len(self._texts[split]))

    def keep(self, key: str, split: TextSet, rows: Rows, values: pa.Table) -> None:
        number = int(rows[0]) // SHARD_SIZE
        if not self._on_disk:
            self._shards[key, split, number] = values
        elif self._shard(key, split, number) is None:
            write_shard(path := self._path(key, split, number), values)
            # The mapped file costs no memory of our own.
            self._shards[key, split, number] = read_shard(path) or values

    def shards(self, key: str, split: TextSet, numbers: list[int]) -> dict[int, pa.Table]:
        found = {number: self._shard(key, split, number) for number in numbers}
        return {number: shard for number, shard in found.items() if shard is not None}

    def _shard(self, key: str, split: TextSet, number: int) -> pa.Table | None:
        if self._on_disk and (key, split, number) not in self._shards:
            self._shards[key, split, number] = read_shard(self._path(key, split, number))
        return self._shards.get((key, split, number))

    def _path(self, key: str, split: TextSet, number: int) -> Path:
        digest = hashlib.sha256(key.encode())
        for text in self._texts[split].slice(number * SHARD_SIZE, SHARD_SIZE).to_pylist():
            digest.update(f"\0{len(text)}\0{text}".encode())
        return cache_folder() / "features-v1" / f"{digest.hexdigest()}.arrow"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ral-ray"


def read_shard(path: Path) -> pa.Table | None:
    """None if the shard is missing or damaged; it is then computed again."""
    try:
        return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    except (OSError, pa.ArrowInvalid):
        return None


def write_shard(path: Path, shard: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, shard.schema) as writer:
        writer.write_table(shard)
    # A full or read-only cache only costs time.
    with contextlib.suppress(OSError):
        # Tokens give the texts away, so other users of the machine must not read them.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, memoryview(sink.getvalue()))
