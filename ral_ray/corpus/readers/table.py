"""A table with a text and its labels in each row."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.reader import Reader, Record


class TableReader(Reader):
    def recognises(self) -> bool:
        return True

    def read(self, file: Path) -> Iterator[Record]:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8-sig") as lines:
            for row in map(json.loads, filter(str.strip, lines)):
                yield Record(str(row.get("id", "")), row["text"], row.get("labels"))
