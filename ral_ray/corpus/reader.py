"""What a format implements."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.layout import LABEL_NAMES_FILE, split_files
from ral_ray.corpus.settings import DatasetConfig


class Record(NamedTuple):
    id: str  # empty where the source has none
    text: str
    labels: Sequence[str] | None  # None: nobody labelled it. Empty: no label applies.


class Reader(ABC):
    """Streams the records of one dataset. Only `read` is required."""

    def __init__(self, path: Path, dataset: DatasetConfig) -> None:
        self.path = path
        self.dataset = dataset
        self.problems: list[str] = []

    @abstractmethod
    def read(self, file: Path) -> Iterator[Record]: ...

    def recognises(self) -> bool:
        """Whether the data is plainly in this format. Asked only when the config names none."""
        return False

    def files(self) -> dict[SplitName, list[Path]]:
        return split_files(self.path)

    def label_names(self) -> dict[str, str]:
        """Descriptions by label key. Asked after all files are read."""
        file = self.path / LABEL_NAMES_FILE
        return json.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
