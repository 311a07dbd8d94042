"""Three simple opinions on a text's labels that the kernel lacks: names, centroids and keywords.

Given `own`, the labels of the very texts that it learned from, each leaves a text's own labels out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from ral_ray.classifiers.kernel.text_space import Points, TextSpace
from ral_ray.util.arrays import Floats, Labels

NAME_WEIGHT = 2  # in a centroid, a label's name counts as this many examples


@dataclass(frozen=True)
class NameMatch:
    closeness: Floats  # in standard deviations over the pool
    shared_terms: Floats

    @property
    def prior(self) -> Floats:
        return 0.2 * expit(2 * (self.closeness - 3.3)) + 0.05 * np.minimum(2 * self.shared_terms, 1)


@dataclass(frozen=True)
class Names:
    """How unusually close a text is to each label's name."""

    points: Points
    mean: Floats
    spread: Floats

    @classmethod
    def fit(cls, space: TextSpace) -> "Names":
        names = space.names()
        closeness, _ = names.cosines(space.points("pool", space.sample))
        return cls(names, closeness.mean(0), closeness.std(0) + 1e-3)

    def __call__(self, texts: Points) -> NameMatch:
        closeness, shared_terms = self.points.cosines(texts)
        return NameMatch((closeness - self.mean) / self.spread, shared_terms)


@dataclass(frozen=True)
class Centroids:
    """The cosine to the mean of a label's examples, which is steadier than the kernel while they are few."""

    sums: Floats

    @classmethod
    def fit(cls, texts: Points, labels: Labels, names: Names) -> "Centroids":
        return cls(labels.T.astype(np.float32) @ texts.embeddings + NAME_WEIGHT * names.points.embeddings)

    def __call__(self, texts: Points, own: Labels | None = None) -> Floats:
        products, squares = texts.embeddings @ self.sums.T, np.square(self.sums).sum(1)
        if own is not None:
            products, squares = products - own, squares - own * (2 * products - 1)
        return products / np.sqrt(np.maximum(squares, 1e-3))


@dataclass(frozen=True)
class Keywords:
    """About the highest precision that any one of a text's terms has for the label."""

    hits: csr_array  # terms x labels
    uses: Floats  # for each entry of `hits`, the texts that have its term

    @classmethod
    def fit(cls, texts: Points, labels: Labels) -> "Keywords":
        holders = texts.terms.sign().T.tocsr()
        hits = holders @ csr_array(labels, dtype=np.float32)
        return cls(hits, np.repeat(np.diff(holders.indptr), np.diff(hits.indptr)).astype(np.float32))

    def __call__(self, texts: Points, own: Labels | None = None) -> Floats:
        present = texts.terms.sign()
        if own is None:
            return np.cbrt((present @ self._of_new_texts).toarray())
        has, lacks = ((present @ self._cubed_precisions(hit, 1)).toarray() for hit in (1, 0))
        return np.cbrt(np.where(own, has, lacks))

    @cached_property
    def _of_new_texts(self) -> csr_array:
        return self._cubed_precisions(0, 0)

    def _cubed_precisions(self, own_hit: int, own_use: int) -> csr_array:
        precisions = (self.hits.data - own_hit) / (self.uses - own_use + 2)
        return csr_array((precisions**3, self.hits.indices, self.hits.indptr), self.hits.shape)
