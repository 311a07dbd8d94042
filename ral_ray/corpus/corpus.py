"""A labelled corpus, ready for an experiment."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
from scipy.sparse import csr_array

SplitName = Literal["pool", "validation", "test"]


@dataclass(frozen=True)
class Split:
    """Rows in a seeded random order, so that any prefix is a fair sample."""

    ids: pa.LargeStringArray
    texts: pa.LargeStringArray
    labels: csr_array  # bool, texts x labels

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Corpus:
    name: str
    label_keys: list[str]
    label_names: list[str]  # the description where the dataset has one, else the key
    splits: dict[SplitName, Split]
    problems: list[str]  # a sentence for each thing that was dropped or looks wrong
    source: str = ""  # a line on where the ids, texts and labels came from
