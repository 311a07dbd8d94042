"""Places texts in the two spaces that the frozen classifier compares them in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from ral_ray.arrays import Floats, Rows
from ral_ray.encoding.columns import list_column, values_and_lengths
from ral_ray.encoding.features import Embeddings
from ral_ray.pool.pool import SHARD_SIZE, TextSet
from ral_ray.pool.texts import Context

TERM_BUCKETS = 2**20
SAMPLE_SIZE = 8 * SHARD_SIZE  # pool statistics come from this many of the first rows
TERM_SAMPLE_SIZE = 40 * SHARD_SIZE  # rare terms need more, and counting them is cheap

# On this grid a dot product of unit vectors is exact in float32. A cosine then does not depend on the
# batch that it was computed in, so a resumed trial gets the same numbers as one that was never stopped.
GRID = 2.0**-11


class TermCounts:
    key = f"term-counts-{TERM_BUCKETS}"

    def compute(self, texts: list[str]) -> pa.Table:
        from sklearn.feature_extraction.text import HashingVectorizer

        vectorizer = HashingVectorizer(
            n_features=TERM_BUCKETS,
            token_pattern=r"[^\W_]{2,}",
            alternate_sign=False,
            norm=None,
            dtype=np.float32,
        )
        counts = vectorizer.transform(texts)
        lengths = np.diff(counts.indptr)
        return pa.table(
            {"terms": list_column(counts.indices, lengths), "counts": list_column(counts.data, lengths)}
        )


@dataclass(frozen=True)
class Points:
    embeddings: Floats  # centred, of unit length
    terms: csr_array  # sublinear TF-IDF, of unit length

    def __len__(self) -> int:
        return len(self.embeddings)

    def __getitem__(self, rows: slice) -> "Points":
        return Points(self.embeddings[rows], self.terms[rows])

    @cached_property
    def _by_term(self) -> csr_array:
        return self.terms.T.tocsr()

    def cosines(self, others: "Points") -> tuple[Floats, Floats]:
        """Of the embeddings and of the terms, each `others` x `self`."""
        return others.embeddings @ self.embeddings.T, (others.terms @ self._by_term).toarray()


class TextSpace:
    def __init__(self, context: Context) -> None:
        settings = context.settings.classifier
        self._texts = context.texts
        self._embeddings = Embeddings(settings.model, settings.max_length, settings.precision)
        pool = self._texts.rows("pool")
        self.sample = pool[:SAMPLE_SIZE]
        self._centre = self._unit_embeddings("pool", self.sample).mean(0)
        counts = self._counts("pool", pool[:TERM_SAMPLE_SIZE])
        frequency = np.bincount(counts.indices, minlength=TERM_BUCKETS)
        self._idf = (np.log((1 + counts.shape[0]) / (1 + frequency)) + 1).astype(np.float32)

    def prepare(self, split: TextSet, rows: Rows) -> None:
        """Asking for all shards at once lets concurrent trials divide them, not each compute the same."""
        self._texts.prepare(self._embeddings, split, rows)

    def points(self, split: TextSet, rows: Rows) -> Points:
        embeddings = _unit(self._unit_embeddings(split, rows) - self._centre)
        terms = self._counts(split, rows)
        terms.data = (1 + np.log(terms.data)) * self._idf[terms.indices]
        norms = np.sqrt(terms.power(2).sum(axis=1))
        terms.data /= np.repeat(norms, np.diff(terms.indptr))
        return Points(np.round(embeddings / GRID) * GRID, terms)

    def _unit_embeddings(self, split: TextSet, rows: Rows) -> Floats:
        values, _ = values_and_lengths(self._texts.features(self._embeddings, split, rows)["vector"])
        return _unit(values.reshape(len(rows), -1))

    def _counts(self, split: TextSet, rows: Rows) -> csr_array:
        table = self._texts.features(TermCounts(), split, rows)
        terms, lengths = values_and_lengths(table["terms"])
        starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        counts = values_and_lengths(table["counts"])[0]
        return csr_array((counts, terms, starts), shape=(len(rows), TERM_BUCKETS), copy=True)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
