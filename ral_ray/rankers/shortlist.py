"""What the kernel is still unsure of among a few hundred candidates, as some of them are taken.

Read as a Gaussian process, kernel ridge regression has a covariance between any two predictions. It does not
depend on the labels, so the effect of taking a text is known before anybody has labelled it.
"""

from functools import cached_property

import numpy as np
from pydantic import Field, PositiveInt
from scipy.linalg.blas import sger

from ral_ray.classifiers.kernel.ridge import inverse_root, kernel
from ral_ray.classifiers.kernel.text_space import TextSpace
from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.config.section import Section
from ral_ray.rankers.base import Question, Ranker, best_first
from ral_ray.util.arrays import Floats, Labels, Rows

MOST_LABELLED = 2000  # the cost is cubic in their number, so only the latest count


class ShortlistSettings(Section):
    shortlist: PositiveInt = Field(600, description="Candidates among which a batch is chosen one by one")

    def shortlist_size(self, count: int) -> int:
        return max(self.shortlist, 2 * count)


class Shortlist:
    """The posterior covariance of the candidate `rows` with each other, and with some target points.

    `gram` is the kernel of the whole pool, if that is at hand.
    """

    def __init__(
        self, space: TextSpace, labelled: Rows, rows: Rows, targets: Rows, gram: Floats | None = None
    ) -> None:
        self.rows, self.taken, self.ridge = rows, np.zeros(len(rows), bool), space.settings.ridge
        texts, known = np.concatenate([rows, targets]), labelled[-MOST_LABELLED:]
        if gram is None:
            points = space.points("pool", np.concatenate([texts, known]))
            covariance = kernel(points[: len(rows)], points[: len(texts)], space.settings)
            with_known = kernel(points, points[len(texts) :], space.settings)
        else:
            covariance = gram[rows].take(texts, axis=1)
            with_known = gram[np.concatenate([texts, known])].take(known, axis=1)
        if len(known):
            self._root = inverse_root(with_known[len(texts) :], self.ridge)
            explained = with_known[: len(texts)] @ self._root.T
            self._explained = explained[: len(rows)]
            covariance -= self._explained @ explained.T
        # What a text teaches about itself is of no use for other texts.
        covariance[:, len(rows) :][rows[:, None] == targets] = 0
        self._covariance = covariance

    @property
    def variance(self) -> Floats:
        return np.maximum(self._covariance.diagonal(), 1e-6)

    @property
    def with_targets(self) -> Floats:
        return self._covariance[:, len(self.rows) :]

    def mean(self, labels: Labels) -> Floats:
        """Candidates x labels: what the kernel alone predicts from the labelled texts."""
        return self._explained @ (self._root @ labels[-MOST_LABELLED:].astype(np.float32))

    def variance_removed(self, importance: Floats) -> Floats:
        """By labelling each text, summed over the targets with these weights."""
        return np.square(self.with_targets) @ importance / (self.variance + self.ridge)

    def take_best(self, scores: Floats) -> None:
        self.take(int(np.where(self.taken, -np.inf, scores).argmax()))

    def take(self, position: int, noise: float = 1) -> None:
        """With less `noise`, in ridges, the text settles more about those like it."""
        self.taken[position] = True
        row = self._covariance[position].copy()
        scale = -1 / (self.variance[position] + noise * self.ridge)
        self._covariance = sger(scale, row, row[: len(self.rows)], a=self._covariance.T, overwrite_a=True).T


class VariedRanker(Ranker):
    """Keeps near-duplicates out of a batch: a score, never negative, shrinks as similar texts are taken."""

    class Settings(ShortlistSettings, Ranker.Settings):
        pass

    classifier_keys = ("model", "kernel")

    @cached_property
    def space(self) -> TextSpace:
        return TextSpace.of(self.context)

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        scores = self.score(question, model, rng)
        best = best_first(scores, question)[: self.settings.shortlist_size(question.count)]
        shortlist = Shortlist(self.space, question.labelled, question.candidates[best], best[:0])
        per_variance = scores[best] / np.square(shortlist.variance)
        for _ in range(question.count):
            shortlist.take_best(per_variance * np.square(shortlist.variance))
        return shortlist.rows[shortlist.taken]
