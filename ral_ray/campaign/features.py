"""The feature store of a campaign, which keeps values text by text in the campaign's folder.

A sweep's cache goes by whole shards. Here the shards change whenever texts are added, and only the new
texts should then be embedded.
"""

import hashlib
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from ral_ray.features.cache import read_shard, write_shard
from ral_ray.features.shards import SHARD_SIZE, TextSet, TextSets, rows_of
from ral_ray.features.texts import Feature, timed
from ral_ray.util.arrays import Rows

DIGEST = "text_digest"

Reporter = Callable[[int, int], None]  # hears how many texts are done, and of how many


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


class _Shelf:
    """The values of one feature, in files of a few hundred texts that are written once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pieces: list[pa.Table] = []
        self._size = 0
        self.places: dict[bytes, int] = {}
        self._files: set[Path] = set()
        self.catch_up()

    def catch_up(self) -> None:
        """Reads what others have written since."""
        files = set(self._folder.glob("*.arrow")) - self._files
        self._files |= files
        for piece in map(read_shard, sorted(files)):
            if piece is not None:
                self._hold(piece)

    def add(self, digests: list[bytes], values: pa.Table) -> None:
        piece = values.append_column(DIGEST, pa.array(digests, pa.binary()))
        write_shard(file := self._folder / f"{uuid.uuid4().hex}.arrow", piece)
        self._files.add(file)
        self._hold(piece)

    def take(self, digests: list[bytes]) -> pa.Table:
        if len(self._pieces) > 1:  # taking from one chunk is far quicker
            self._pieces = [pa.concat_tables(self._pieces).combine_chunks()]
        return self._pieces[0].take([self.places[digest] for digest in digests]).drop_columns(DIGEST)

    def _hold(self, piece: pa.Table) -> None:
        self.places.update(
            zip(piece[DIGEST].to_pylist(), range(self._size, self._size + len(piece)), strict=True)
        )
        self._pieces.append(piece)
        self._size += len(piece)


class TextStore:
    def __init__(self, folder: Path, report: Reporter, texts: TextSets) -> None:
        self._folder, self._report = folder, report
        self._digests = {split: list(map(_digest, texts[split].to_pylist())) for split in texts}
        self._shelves: dict[str, _Shelf] = {}
        self._shards: dict[tuple[str, TextSet, int], pa.Table] = {}
        self._done = self._total = 0

    def assign(self, key: str, split: TextSet, numbers: list[int]) -> Rows | None:
        """Up to a shard's worth of the texts that lack the feature, from whichever of these shards."""
        digests, places = self._digests[split], self._shelf(key).places
        rows = (row for number in numbers for row in rows_of(number, len(digests)).tolist())
        lacking = list({digests[row]: row for row in rows if digests[row] not in places}.values())
        if not lacking:
            self._done = 0
            return None
        self._total = self._done + len(lacking)
        self._report(self._done, self._total)
        return np.array(lacking[:SHARD_SIZE])

    def keep(self, key: str, split: TextSet, rows: Rows, values: pa.Table) -> None:
        self._shelf(key).add([self._digests[split][row] for row in rows], values)
        self._done += len(rows)
        self._report(self._done, self._total)

    def fill(self, feature: Feature, texts: list[str]) -> None:
        """Computes the feature of those texts that lack it, whether or not they are in a shard."""
        shelf, by_digest = self._shelf(feature.key), {_digest(text): text for text in texts}
        if not by_digest.keys() <= shelf.places.keys():
            shelf.catch_up()
        if lacking := [digest for digest in by_digest if digest not in shelf.places]:
            shelf.add(lacking, timed(feature, [by_digest[digest] for digest in lacking]))

    def shards(self, key: str, split: TextSet, numbers: list[int]) -> dict[int, pa.Table]:
        digests = self._digests[split]
        for number in numbers:
            if (key, split, number) not in self._shards:
                rows = rows_of(number, len(digests))
                self._shards[key, split, number] = self._shelf(key).take([digests[row] for row in rows])
        return {number: self._shards[key, split, number] for number in numbers}

    def _shelf(self, key: str) -> _Shelf:
        if key not in self._shelves:
            self._shelves[key] = _Shelf(self._folder / _digest(key).hex())
        return self._shelves[key]
