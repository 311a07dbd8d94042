"""Places texts in the two spaces that the frozen classifier compares them in."""

import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
from scipy.cluster.vq import kmeans2
from scipy.sparse import csr_array, vstack

from ral_ray.classifiers.kernel.term_table import TermTable
from ral_ray.config.classifier import ClassifierConfig, KernelConfig
from ral_ray.features.columns import values_and_lengths
from ral_ray.features.encoders import Embeddings
from ral_ray.features.shards import SAMPLE_SIZE, SHARD_SIZE, WORKING_SET, TextSet, shards_holding
from ral_ray.features.terms import TERM_BUCKETS, TermCounts
from ral_ray.features.texts import Context, Texts
from ral_ray.util.arrays import Floats, Rows

SHARDS_KEPT = 128
CLUSTER_SIZE = 12  # on average

# On this grid a dot product of unit vectors is exact in float32. A cosine then does not depend on the
# batch that it was computed in, so a resumed trial gets the same numbers as one that was never stopped.
GRID = 2.0**-11


@dataclass(frozen=True)
class Points:
    embeddings: Floats  # centred, of unit length
    terms: csr_array  # sublinear TF-IDF, of unit length
    _counts: csr_array | None = None  # not exported, since a basis needs none

    @property
    def counts(self) -> csr_array:
        """Sublinear, with no IDF and whatever the text's length."""
        assert self._counts is not None
        return self._counts

    def __len__(self) -> int:
        return len(self.embeddings)

    def __getitem__(self, rows: slice | Rows) -> "Points":
        return Points(
            self.embeddings[rows], self.terms[rows], None if self._counts is None else self._counts[rows]
        )

    @classmethod
    def join(cls, parts: list["Points"]) -> "Points":
        embeddings = np.concatenate([points.embeddings for points in parts])
        terms, counts = [points.terms for points in parts], [points.counts for points in parts]
        return cls(embeddings, vstack(terms, format="csr"), vstack(counts, format="csr"))

    @cached_property
    def _by_term(self) -> TermTable:
        return TermTable(self.terms.tocoo().T)

    def cosines(self, others: "Points") -> tuple[Floats, Floats]:
        """Of the embeddings and of the terms, each `others` x `self`."""
        return others.embeddings @ self.embeddings.T, self._by_term.sums(others.terms)


@dataclass(frozen=True)
class Projection:
    """What a sample of the pool teaches about placing a text, given its `Embeddings` and `TermCounts`.

    It is exported, so it holds only what at least `least_texts` texts have in common.
    """

    centre: Floats
    anchors: Floats  # the centres of the sample's clusters
    idf: Floats
    settings: KernelConfig

    @classmethod
    def fit(cls, embeddings: list[pa.Table], counts: pa.Table, settings: KernelConfig) -> "Projection":
        vectors, terms = _unit_vectors(embeddings), _count_matrix(counts)
        centre, frequency = vectors.mean(0), np.bincount(terms.indices, minlength=TERM_BUCKETS)
        if settings.least_texts > 1:
            frequency = np.maximum(frequency, settings.least_texts - 1)
        idf = np.log((1 + terms.shape[0]) / (1 + frequency)) + 1
        anchors = _cluster_centres(_centred(vectors, centre, embeddings), settings.least_texts)
        return cls(centre, anchors, idf.astype(np.float32), settings)

    def __call__(self, embeddings: list[pa.Table], counts: pa.Table) -> Points:
        sublinear = _count_matrix(counts)
        sublinear.data = 1 + np.log(sublinear.data)
        terms = sublinear.copy()
        terms.data *= self.idf[terms.indices]
        terms.data /= np.repeat(np.sqrt(terms.power(2).sum(axis=1)), np.diff(terms.indptr))
        vectors = _centred(_unit_vectors(embeddings), self.centre, embeddings)
        return Points(self._towards_neighbours(vectors), terms, sublinear)

    def _towards_neighbours(self, vectors: Floats) -> Floats:
        """Unlabelled neighbours keep a text's topic and average away its wording."""
        if not len(self.anchors):
            return vectors
        distances = -(vectors @ self.anchors.T)
        distances[distances < -0.99] = 1  # a text is not its own neighbour
        count = min(self.settings.neighbours, len(self.anchors))
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        return _on_grid(vectors + self.settings.neighbours_weight * self.anchors[nearest].mean(1))


class TextSpace:
    """The points of some texts, under a given projection or else one that is fitted to their pool."""

    def __init__(
        self, texts: Texts, settings: ClassifierConfig, projection: Projection | None = None
    ) -> None:
        self.texts, self.settings = texts, settings.kernel
        self._embeddings = Embeddings.of(settings)
        self.projection = projection or Projection.fit(
            self._embedded("pool", self.sample),
            # Rare terms need a larger sample, and counting them is cheap.
            texts.features(TermCounts(), "pool", texts.rows("pool")[:WORKING_SET]),
            settings.kernel,
        )
        self.shard = lru_cache(SHARDS_KEPT)(self._shard)

    @classmethod
    def of(cls, context: Context) -> "TextSpace":
        return cls(context.texts, context.settings.classifier)

    @property
    def sample(self) -> Rows:
        return self.texts.rows("pool")[:SAMPLE_SIZE]

    def prepare(self, split: TextSet, rows: Rows) -> None:
        """Asking for all shards at once lets concurrent trials divide them, not each compute the same."""
        for feature in self._embeddings:
            self.texts.prepare(feature, split, rows)

    def points(self, split: TextSet, rows: Rows) -> Points:
        self.prepare(split, rows)
        numbers, positions = shards_holding(rows)
        order = np.argsort(positions, kind="stable")
        groups = np.split(rows[order] % SHARD_SIZE, np.flatnonzero(np.diff(rows[order] // SHARD_SIZE)) + 1)
        parts = [self.shard(split, number)[group] for number, group in zip(numbers, groups, strict=True)]
        return Points.join(parts)[np.argsort(order)]

    def names(self) -> Points:
        return self.points("label_names", self.texts.rows("label_names"))

    def _shard(self, split: TextSet, number: int) -> Points:
        rows = self.texts.rows(split)[number * SHARD_SIZE : (number + 1) * SHARD_SIZE]
        return self.projection(self._embedded(split, rows), self.texts.features(TermCounts(), split, rows))

    def _embedded(self, split: TextSet, rows: Rows) -> list[pa.Table]:
        return [self.texts.features(feature, split, rows) for feature in self._embeddings]


def _unit_vectors(embeddings: list[pa.Table]) -> Floats:
    """Those of all encoders, side by side."""
    return np.hstack(
        [_unit(values_and_lengths(own["vector"])[0].reshape(len(own), -1)) for own in embeddings]
    )


def _centred(vectors: Floats, centre: Floats, embeddings: list[pa.Table]) -> Floats:
    """Each encoder gets an equal share of the length, however close together it puts all texts."""
    if len(embeddings) == 1:
        return _on_grid(vectors - centre)
    ends = np.cumsum([len(own["vector"][0]) for own in embeddings])
    return _on_grid(np.hstack([_unit(own) for own in np.hsplit(vectors - centre, ends[:-1])]))


def _cluster_centres(vectors: Floats, least_texts: int) -> Floats:
    if least_texts == 1:
        return vectors
    distinct = np.unique(vectors, axis=0)  # sorted, so the order of the pool changes nothing
    starts = distinct[:: max(CLUSTER_SIZE, 2 * least_texts)]
    with warnings.catch_warnings(action="ignore"):  # about empty clusters, which are dropped
        centres, members = kmeans2(distinct, starts, iter=5, minit="matrix")
    return _on_grid(centres[np.bincount(members, minlength=len(starts)) >= least_texts])


def _count_matrix(counts: pa.Table) -> csr_array:
    terms, lengths = values_and_lengths(counts["terms"])
    starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    values = values_and_lengths(counts["counts"])[0]
    return csr_array((values, terms, starts), shape=(len(counts), TERM_BUCKETS), copy=True)


def _on_grid(vectors: Floats) -> Floats:
    return np.round(_unit(vectors) / GRID) * GRID


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
