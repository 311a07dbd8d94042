"""The default classifier: a kernel head on the cached embeddings of an encoder that is never trained."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ral_ray.classifiers.base import Estimator, FittedModel, Training
from ral_ray.classifiers.calibration import with_left_out
from ral_ray.classifiers.kernel.combiner import Combiner, CommonTerms
from ral_ray.classifiers.kernel.evidence import NameMatch, Names
from ral_ray.classifiers.kernel.head import KernelHead
from ral_ray.classifiers.kernel.posterior import normal_draws, posterior_spread
from ral_ray.classifiers.kernel.ridge import kernel, solve_ridge
from ral_ray.classifiers.kernel.text_space import Points, Projection, TextSpace
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.corpus.corpus import SplitName
from ral_ray.features.shards import shards_holding
from ral_ray.features.texts import Context, Texts
from ral_ray.util.arrays import Floats, Labels, Rows, State, pack, prefixed
from ral_ray.util.streams import stream

MAX_KEPT_BYTES = 2**30
COLUMNS_AHEAD = 256  # spares most rounds a copy of the kernel


@dataclass
class _Shard:
    points: Points
    match: NameMatch
    kernel: Floats  # against the first texts of the basis; a round adds only the new texts' columns
    filled: int = 0  # of the kernel's columns; the others are room to grow
    weights: Floats | None = None  # of the last fit to ask, whose answers follow
    scores: Floats | None = None
    log_odds: Floats | None = None
    probabilities: Floats | None = None

    @property
    def size_in_bytes(self) -> int:
        return self.points.embeddings.nbytes + 7 * self.match.prior.nbytes + self.kernel.nbytes


class _Shards:
    """Remembers what fits can share, for as long as their basis only grows. It changes no result."""

    def __init__(self, space: TextSpace, names: Names) -> None:
        self.space, self._names = space, names
        self._kept: dict[tuple[SplitName, int], _Shard] = {}

    def gather(self, split: SplitName, rows: Rows, of_shard: Callable[[_Shard], Floats]) -> Floats:
        """Whole shards are computed, so that a text's values never depend on the company it is asked in."""
        while self._size_in_bytes > MAX_KEPT_BYTES:
            self._kept.popitem()
        self.space.prepare(split, rows)
        numbers, positions = shards_holding(rows)
        return np.concatenate([of_shard(self._shard(split, number)) for number in numbers])[positions]

    @property
    def _size_in_bytes(self) -> int:
        return sum(shard.size_in_bytes for shard in self._kept.values())

    def _shard(self, split: SplitName, number: int) -> _Shard:
        if (split, number) in self._kept:
            return self._kept[split, number]
        points = self.space.shard(split, number)
        shard = _Shard(points, self._names(points), np.empty((len(points), 0), np.float32))
        if self._size_in_bytes < MAX_KEPT_BYTES:
            self._kept[split, number] = shard
        return shard


@dataclass(frozen=True)
class _Basis:
    """The texts that the regression weighs."""

    points: Points
    names: Names
    _tails: dict[int, Points] = field(default_factory=dict)

    def columns_from(self, first: int, texts: Points) -> Floats:
        """The kernel of the texts against the rest of the basis."""
        if first >= len(self.points) or not len(texts):
            return np.empty((len(texts), max(len(self.points) - first, 0)), np.float32)
        if first not in self._tails:
            self._tails[first] = self.points[first:]
        return kernel(texts, self._tails[first], self.names.settings)

    def scores(self, shard: _Shard, weights: Floats) -> Floats:
        if shard.scores is None or shard.weights is not weights:
            size = len(weights)
            if size > shard.kernel.shape[1]:
                room = size - shard.filled + (COLUMNS_AHEAD if shard.filled else 0)
                shard.kernel = np.pad(shard.kernel[:, : shard.filled], ((0, 0), (0, room)))
            shard.kernel[:, shard.filled : size] = self.columns_from(shard.filled, shard.points)
            shard.filled, shard.weights = max(shard.filled, size), weights
            shard.log_odds = shard.probabilities = None
            shard.scores = shard.match.prior + shard.kernel[:, :size] @ weights
        return shard.scores

    def log_odds(self, shard: _Shard, weights: Floats, head: KernelHead) -> Floats:
        scores = self.scores(shard, weights)
        if shard.log_odds is None:
            shard.log_odds = head(shard.points, shard.match, scores)
        return shard.log_odds


@dataclass(frozen=True)
class KernelModel(FittedModel):
    """An exported model's arrays are named after these fields."""

    settings: ClassifierConfig
    projection: Projection
    names: Names
    basis: Points
    weights: Floats  # basis x labels
    head: KernelHead
    combiner: Combiner | None
    # Only while the corpus is at hand: the labelled rows with their labels, and what earlier fits computed.
    _labelled: State = field(default_factory=dict)
    _shards: _Shards | None = None

    def predict(self, texts: Texts, split: SplitName, rows: Rows) -> Floats:
        return self._shards_of(texts).gather(split, rows, self._probabilities)

    def represent(self, texts: Texts, rows: Rows) -> Floats:
        return self._shards_of(texts).space.points("pool", rows).embeddings

    def sample(self, texts: Texts, rows: Rows, count: int, rng: np.random.Generator) -> Floats:
        points = self._shards_of(texts).space.points("pool", rows)
        match, spread = (
            self.names(points),
            posterior_spread(points, self.basis, self.weights, self.settings.kernel),
        )
        scores = match.prior + kernel(points, self.basis, self.settings.kernel) @ self.weights
        draws = normal_draws(count, scores.shape[1], rng)
        return np.stack(
            [self._combined(points, self.head(points, match, scores + spread * draw)) for draw in draws]
        )

    def state(self) -> State:
        """A fit depends on nothing else, and repeating it is quicker than saving it every round."""
        return self._labelled

    def arrays(self) -> State:
        return prefixed("kernel", pack(self))

    @cached_property
    def _basis(self) -> _Basis:
        return _Basis(self.basis, self.names)

    def _shards_of(self, texts: Texts) -> _Shards:
        if self._shards and self._shards.space.texts is texts:
            return self._shards
        return _Shards(TextSpace(texts, self.settings, self.projection), self.names)

    def _probabilities(self, shard: _Shard) -> Floats:
        log_odds = self._basis.log_odds(shard, self.weights, self.head)
        if shard.probabilities is None:
            shard.probabilities = self._combined(shard.points, log_odds)
        return shard.probabilities

    def _combined(self, texts: Points, log_odds: Floats) -> Floats:
        return self.head.probabilities(self.combiner(texts.terms, log_odds) if self.combiner else log_odds)


class KernelClassifier(Estimator):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._space = TextSpace.of(context)
        self._names = Names.fit(self._space)
        self._start_over()

    def fit(
        self,
        rows: Rows,
        labels: Labels,
        validation: Labels,
        rng: np.random.Generator,
        previous: Any,
        known: Labels | None = None,
    ) -> tuple[KernelModel, Training]:
        return self._fit(rows, labels, known)

    def restore(self, state: State) -> KernelModel:
        return self._fit(state["rows"], state["labels"], state.get("known"))[0]

    @cached_property
    def _common_terms(self) -> CommonTerms:
        terms = self._space.points("pool", self._space.sample).terms
        return CommonTerms.of(terms, len(self._names.points), self._space.settings.least_texts)

    def _start_over(self) -> None:
        self._rows: Rows = np.empty(0, np.int64)
        self._points: list[Points] = []  # theirs, once there are any
        self._columns: Floats = np.empty((0, 0), np.float32)  # those rows' kernel against the basis
        self._shards = _Shards(self._space, self._names)

    def _fit(self, rows: Rows, labels: Labels, known: Labels | None) -> tuple[KernelModel, Training]:
        space, names, settings = self._space, self._names, self.context.settings.classifier
        if not np.array_equal(rows[: len(self._rows)], self._rows):
            self._start_over()
        before = len(self._rows)
        added = [space.points("pool", rows[before:])] if len(rows) > before else []
        points = Points.join([*self._points, *added])
        basis = _Basis(points[: settings.kernel.max_basis], names)
        new_rows = kernel(points[before:], basis.points, settings.kernel)
        new_columns = basis.columns_from(self._columns.shape[1], points[:before])
        self._columns = np.block([[self._columns, new_columns], [new_rows]])
        self._rows, self._points = rows, [points]

        labelled: State = {"rows": rows, "labels": labels}
        if known is None:
            known = np.ones_like(labels)
        else:
            labelled["known"] = known
        # The head's weights are shared, and suit labels that are rare.
        inverted = labels.sum(0) > settings.kernel.common_share * (len(labels) + 2)
        labels, match = (labels ^ inverted) & known, names(points)
        weights, left_out = solve_ridge(self._columns, labels - match.prior, settings.kernel.ridge, known)
        left_out += match.prior
        sample = self._shards.gather("pool", space.sample, lambda shard: basis.scores(shard, weights))
        rng = stream(self.context.seed, "negatives", len(rows))
        head, log_odds = KernelHead.fit(
            points,
            labels,
            known,
            inverted,
            names,
            match,
            left_out,
            with_left_out(sample, rows, left_out),
            rng,
        )
        combiner = None
        if settings.kernel.combiner:
            sample = self._shards.gather(
                "pool", space.sample, lambda shard: basis.log_odds(shard, weights, head)
            )
            sample = with_left_out(sample, rows, log_odds)
            combiner, log_odds = Combiner.fit(
                self._common_terms, sample, log_odds, labels, known, settings.kernel
            )
        model = KernelModel(
            settings, space.projection, names, basis.points, weights, head, combiner, labelled, self._shards
        )
        return model, Training(left_out=head.probabilities(log_odds))
