"""The features that come from a pretrained model.

Each imports torch and transformers only to compute, so a run on a warm cache never loads them.
"""

import contextlib
import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from ral_ray.features.cache import cache_folder
from ral_ray.features.columns import list_column
from ral_ray.features.revision import is_folder, revision, split_source


@dataclass(frozen=True)
class ModelFeature:
    model: str  # a source, with or without its revision

    @cached_property
    def key(self) -> str:
        name, _ = split_source(self.model)
        return f"{replace(self, model='' if is_folder(name) else name)!r}@{revision(self.model)}"


@dataclass(frozen=True)
class Tokens(ModelFeature):
    max_length: int

    def compute(self, texts: list[str]) -> pa.Table:
        from ral_ray.features.models import tokenize

        return tokenize(self.model, texts, self.max_length).select(["ids"])


@dataclass(frozen=True)
class Embeddings(ModelFeature):
    """The mean of the last layer's token vectors."""

    max_length: int
    precision: str

    def compute(self, texts: list[str]) -> pa.Table:
        from ral_ray.features.inference import embed

        vectors = embed(self.model, texts, self.max_length, self.precision)
        return pa.table({"vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])})


@dataclass(frozen=True)
class Surprisal(ModelFeature):
    """Each token's cross-entropy under a masked language model that sees the whole text."""

    max_length: int
    precision: str

    def compute(self, texts: list[str]) -> pa.Table:
        from ral_ray.features.inference import surprisal

        checksums = np.array([zlib.crc32(text.encode()) for text in texts], np.uint32)
        losses = list_column(*surprisal(self.model, texts, self.max_length, self.precision))
        return pa.table({"surprisal": losses, "checksum": checksums})


@dataclass(frozen=True)
class SubwordCounts(ModelFeature):
    """The words of the whole text, and the pieces of those words that the tokenizer splits."""

    def compute(self, texts: list[str]) -> pa.Table:
        from ral_ray.features.models import load_tokenizer

        encoded = load_tokenizer(self.model)(texts, add_special_tokens=False, verbose=False)
        word_sizes = [np.unique(encoded.word_ids(row), return_counts=True)[1] for row in range(len(texts))]
        pieces = [int(sizes[sizes > 1].sum()) for sizes in word_sizes]
        return pa.table({"pieces": pieces, "words": [len(sizes) for sizes in word_sizes]})


def check_encoder(source: str, max_length: int) -> None:
    """Refuses a model that cannot embed texts. That takes seconds to find out, so a pass is remembered."""
    passed = cache_folder() / "checked-models" / f"{revision(source)}-{max_length}"
    if not passed.exists():
        from ral_ray.features.inference import embed

        embed(source, ["a text"], max_length, "fp32")
        with contextlib.suppress(OSError):
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()
