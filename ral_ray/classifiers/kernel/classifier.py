"""The default classifier: a kernel head on the cached embeddings of an encoder that is never trained."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ral_ray.classifiers.base import Classifier, Portable, Training
from ral_ray.classifiers.kernel.evidence import NameMatch, Names
from ral_ray.classifiers.kernel.head import KernelHead
from ral_ray.classifiers.kernel.ridge import kernel, solve_ridge
from ral_ray.classifiers.kernel.text_space import Points, Projection, TextSpace
from ral_ray.corpus.corpus import SplitName
from ral_ray.features.shards import shards_holding
from ral_ray.features.texts import Context
from ral_ray.util.arrays import Floats, Labels, Rows, State
from ral_ray.util.streams import stream

MAX_BASIS = 3000  # beyond this many labelled texts, a fit grows only linearly with their number
MAX_KEPT_BYTES = 2**30


@dataclass
class _Shard:
    points: Points
    match: NameMatch
    prior: Floats
    kernel: Floats  # against the first texts of the basis; a round adds only the new texts' columns
    probabilities: Floats | None = None  # under the present fit

    @property
    def size_in_bytes(self) -> int:
        return self.points.embeddings.nbytes + 4 * self.prior.nbytes + self.kernel.nbytes


@dataclass(frozen=True)
class FittedKernel:
    """A fit on its own, for texts from outside the corpus."""

    projection: Projection
    names: Names
    basis: Points
    weights: Floats
    head: KernelHead

    def __call__(self, embeddings: pa.Table, counts: pa.Table) -> Floats:
        points = self.projection(embeddings, counts)
        match = self.names(points)
        return self.head(points, match, match.prior + kernel(points, self.basis) @ self.weights)


class KernelClassifier(Classifier):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._space = TextSpace(context)
        self._names = Names.fit(self._space)
        self._rows: Rows = np.empty(0, np.int64)
        self._columns: Floats = np.empty((0, 0), np.float32)  # the labelled texts' kernel against the basis
        self._kept: dict[tuple[SplitName, int], _Shard] = {}

    def fit(self, rows: Rows, labels: Labels, validation: Labels, rng: np.random.Generator) -> Training:
        return Training(left_out=self._fit(rows, labels))

    def predict(self, split: SplitName, rows: Rows) -> Floats:
        return self._gather(split, rows, self._probabilities)

    def represent(self, rows: Rows) -> Floats:
        return self._space.points("pool", rows).embeddings

    def state(self) -> State:
        """A fit depends on nothing else, and repeating it is quicker than saving it every round."""
        return {"rows": self._rows, "labels": self._labels}

    def restore(self, state: State) -> None:
        self._fit(state["rows"], state["labels"])

    def portable(self) -> Portable:
        return Portable(
            FittedKernel(self._space.projection, self._names, self._basis, self._weights, self._head)
        )

    def _fit(self, rows: Rows, labels: Labels) -> Floats:
        points = self._space.points("pool", rows)
        self._take_on(rows, points)
        self._labels, prior = labels, self._names(points).prior
        self._weights, left_out = solve_ridge(self._columns, labels - prior)
        left_out += prior
        sample_scores = self._gather("pool", self._space.sample, self._scores)
        in_sample = rows < len(sample_scores)
        sample_scores[rows[in_sample]] = left_out[in_sample]
        rng = stream(self.context.seed, "negatives", len(rows))
        self._head, probabilities = KernelHead.fit(points, labels, self._names, left_out, sample_scores, rng)
        return probabilities

    def _take_on(self, rows: Rows, points: Points) -> None:
        """Keeps the kernel values of earlier fits, if the new rows only add to theirs."""
        if not np.array_equal(rows[: len(self._rows)], self._rows):
            self._kept.clear()
            self._columns = self._columns[:0, :0]
        self._rows, self._basis = rows, points[:MAX_BASIS]
        self._basis_from: dict[int, Points] = {}
        known = len(self._columns)
        self._columns = np.vstack(
            [self._widened(self._columns, points[:known]), kernel(points[known:], self._basis)]
        )
        while sum(shard.size_in_bytes for shard in self._kept.values()) > MAX_KEPT_BYTES:
            self._kept.popitem()
        for shard in self._kept.values():
            shard.probabilities = None

    def _widened(self, columns: Floats, points: Points) -> Floats:
        if (known := columns.shape[1]) == len(self._basis):
            return columns
        if known not in self._basis_from:
            self._basis_from[known] = self._basis[known:]
        return np.hstack([columns, kernel(points, self._basis_from[known])])

    def _scores(self, shard: _Shard) -> Floats:
        shard.kernel = self._widened(shard.kernel, shard.points)
        return shard.prior + shard.kernel @ self._weights

    def _probabilities(self, shard: _Shard) -> Floats:
        if shard.probabilities is None:
            shard.probabilities = self._head(shard.points, shard.match, self._scores(shard))
        return shard.probabilities

    def _gather(self, split: SplitName, rows: Rows, of_shard: Callable[[_Shard], Floats]) -> Floats:
        """Whole shards are computed, so that a text's values never depend on the company it is asked in."""
        self._space.prepare(split, rows)
        numbers, positions = shards_holding(rows)
        return np.concatenate([of_shard(self._shard(split, number)) for number in numbers])[positions]

    def _shard(self, split: SplitName, number: int) -> _Shard:
        if (split, number) in self._kept:
            return self._kept[split, number]
        points = self._space.shard(split, number)
        match = self._names(points)
        shard = _Shard(points, match, match.prior, np.empty((len(points), 0), np.float32))
        if sum(kept.size_in_bytes for kept in self._kept.values()) < MAX_KEPT_BYTES:
            self._kept[split, number] = shard
        return shard
