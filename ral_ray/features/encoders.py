"""The features that come from a pretrained model.

Each imports torch and transformers only to compute, so a run on a warm cache never loads them.
"""

import contextlib
import hashlib
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from ral_ray.config.classifier import ClassifierConfig
from ral_ray.features.cache import cache_folder
from ral_ray.features.columns import list_column
from ral_ray.features.revision import is_folder, revision, split_source
from ral_ray.features.usage import with_own_usage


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
class WindowFeature(ModelFeature):
    max_length: int
    window: int
    prompt: str

    def windows(self, texts: list[str], max_length: int | None = None) -> list[list[list[int]]]:
        from ral_ray.features.models import tokenize_in_windows

        return tokenize_in_windows(self.model, texts, max_length or self.max_length, self.window, self.prompt)


@dataclass(frozen=True)
class TokensRead(WindowFeature):
    """The tokens that embedding the whole text would take, and those that are embedded."""

    def compute(self, texts: list[str]) -> pa.Table:
        limits = {"tokens": 2**31 - 1, "read": self.max_length}
        return pa.table(
            {
                name: [sum(map(len, text)) for text in self.windows(texts, limit)]
                for name, limit in limits.items()
            }
        )


@dataclass(frozen=True)
class Embeddings(WindowFeature):
    """The last layer's token vectors, pooled within each window and averaged over the windows."""

    pooling: str
    precision: str
    dense_layers: bool = field(repr=False)

    @cached_property
    def key(self) -> str:
        return super().key + "+dense" * self.dense_layers

    @classmethod
    def of(cls, settings: ClassifierConfig) -> list["Embeddings"]:
        """One for each encoder."""
        return [
            cls(
                own.source,
                settings.max_length,
                own.window or 0,
                own.prompt or "",
                own.pooling or "mean",
                "int8" if settings.int8 and settings.precision == "auto" else settings.precision,
                bool(own.dense_layers),
            )
            for own in map(with_own_usage, settings.encoders)
        ]

    def compute(self, texts: list[str]) -> pa.Table:
        from ral_ray.features.inference import embed

        vectors = embed(self.model, self.windows(texts), self.pooling, self.precision, self.dense_layers)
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


def check_encoder(settings: ClassifierConfig) -> None:
    """Refuses a model that cannot embed texts. That takes seconds to find out, so a pass is remembered."""
    features: list[Embeddings | Tokens] = [*Embeddings.of(settings)]
    if settings.kind == "finetune":
        features.append(Tokens(settings.source, settings.max_length))
    for feature in features:
        passed = cache_folder() / "checked-models" / hashlib.sha256(feature.key.encode()).hexdigest()
        if passed.exists():
            continue
        feature.compute(["a text"])
        with contextlib.suppress(OSError):
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()
