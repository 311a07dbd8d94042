"""The default classifier: a kernel head on the cached embeddings of an encoder that is never trained."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ral_ray.arrays import Floats, Labels, Rows, State
from ral_ray.classifiers.base import Classifier, Training
from ral_ray.classifiers.calibration import fit_sigmoid, label_scales
from ral_ray.classifiers.kernel import NamePrior, kernel, solve_ridge
from ral_ray.classifiers.text_space import Points, TextSpace
from ral_ray.corpus.corpus import SplitName
from ral_ray.pool.pool import SHARD_SIZE, shards_holding
from ral_ray.pool.texts import Context

MAX_BASIS = 5000  # beyond this many labelled texts, a fit grows only linearly with their number
MAX_KEPT_BYTES = 2**30


@dataclass
class _Shard:
    points: Points
    prior: Floats
    kernel: Floats  # against the first texts of the basis; a round adds only the new texts' columns

    @property
    def size_in_bytes(self) -> int:
        return self.points.embeddings.nbytes + self.prior.nbytes + self.kernel.nbytes


class Frozen(Classifier):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._space = TextSpace(context)
        names = self._space.points("label_names", context.texts.rows("label_names"))
        self._prior = NamePrior.fit(names, self._space.points("pool", self._space.sample))
        self._basis_rows: Rows = np.empty(0, np.int64)
        self._kept: dict[tuple[SplitName, int], _Shard] = {}

    def fit(self, rows: Rows, labels: Labels, validation: Labels, rng: np.random.Generator) -> Training:
        points = self._space.points("pool", rows)
        self._set_basis(rows[:MAX_BASIS], points[:MAX_BASIS])
        self._weights = solve_ridge(points, labels - self._prior(points), MAX_BASIS)
        self._scales = label_scales(self._raw_scores("pool", self._space.sample))
        scores = self._raw_scores("validation", self.context.texts.rows("validation")) / self._scales
        self._sigmoid = fit_sigmoid(scores, validation)
        return Training()

    def predict(self, split: SplitName, rows: Rows) -> Floats:
        slope, offset = self._sigmoid
        return expit(self._raw_scores(split, rows) * (slope / self._scales) + offset)

    def represent(self, rows: Rows) -> Floats:
        return self._gather("pool", rows, lambda shard: shard.points.embeddings)

    def state(self) -> State:
        return {
            "basis": self._basis_rows,
            "weights": self._weights,
            "scales": self._scales,
            "sigmoid": self._sigmoid,
        }

    def restore(self, state: State) -> None:
        self._set_basis(state["basis"], self._space.points("pool", state["basis"]))
        self._weights, self._scales, self._sigmoid = state["weights"], state["scales"], state["sigmoid"]

    def _set_basis(self, rows: Rows, points: Points) -> None:
        if not np.array_equal(rows[: len(self._basis_rows)], self._basis_rows):
            self._kept.clear()
        self._basis_rows, self._basis = rows, points
        self._basis_from: dict[int, Points] = {}
        while sum(shard.size_in_bytes for shard in self._kept.values()) > MAX_KEPT_BYTES:
            self._kept.popitem()

    def _raw_scores(self, split: SplitName, rows: Rows) -> Floats:
        return self._gather(split, rows, self._shard_scores)

    def _shard_scores(self, shard: _Shard) -> Floats:
        if (known := shard.kernel.shape[1]) < len(self._basis):
            if known not in self._basis_from:
                self._basis_from[known] = self._basis[known:]
            shard.kernel = np.hstack([shard.kernel, kernel(shard.points, self._basis_from[known])])
        return shard.prior + shard.kernel @ self._weights

    def _gather(self, split: SplitName, rows: Rows, of_shard: Callable[[_Shard], Floats]) -> Floats:
        """Whole shards are computed, so that a text's values never depend on the company it is asked in."""
        self._space.prepare(split, rows)
        numbers, positions = shards_holding(rows)
        return np.concatenate([of_shard(self._shard(split, number)) for number in numbers])[positions]

    def _shard(self, split: SplitName, number: int) -> _Shard:
        if (split, number) in self._kept:
            return self._kept[split, number]
        rows = self.context.texts.rows(split)[number * SHARD_SIZE : (number + 1) * SHARD_SIZE]
        points = self._space.points(split, rows)
        shard = _Shard(points, self._prior(points), np.empty((len(rows), 0), np.float32))
        if sum(kept.size_in_bytes for kept in self._kept.values()) < MAX_KEPT_BYTES:
            self._kept[split, number] = shard
        return shard
