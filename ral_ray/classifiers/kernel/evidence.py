"""Simple opinions on a text's labels that the kernel lacks: names, centroids and keywords.

Given `own`, the labels of the very texts that it learned from, each leaves a text's own labels out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.special import expit

from ral_ray.classifiers.kernel.term_table import TermTable, by_used_term
from ral_ray.classifiers.kernel.text_space import Points, TextSpace
from ral_ray.config.classifier import KernelConfig
from ral_ray.util.arrays import Floats, Labels

MOST_OF_A_NAME = 0.6


@dataclass(frozen=True)
class NameMatch:
    closeness: Floats  # in standard deviations over the pool
    shared_terms: Floats
    coverage: Floats  # the share of the name that occurs in the text, by the weights of its terms
    prior: Floats  # the score that the kernel's regression corrects


@dataclass(frozen=True)
class Names:
    """How unusually close a text is to each label's name."""

    points: Points
    mean: Floats
    spread: Floats
    settings: KernelConfig

    @classmethod
    def fit(cls, space: TextSpace) -> "Names":
        names = space.names()
        closeness, _ = names.cosines(space.points("pool", space.sample))
        return cls(names, closeness.mean(0), closeness.std(0) + 1e-3, space.settings)

    def __call__(self, texts: Points) -> NameMatch:
        closeness, shared_terms = self.points.cosines(texts)
        closeness, settings = (closeness - self.mean) / self.spread, self.settings
        prior = settings.name_prior * expit(settings.name_slope * (closeness - settings.name_offset))
        prior += settings.name_terms_prior * np.minimum(2 * shared_terms, 1)
        return NameMatch(closeness, shared_terms, self._shares.sums_over_present(texts.terms), prior)

    @cached_property
    def _shares(self) -> TermTable:
        return TermTable(self.points.terms.power(2).tocoo().T)


@dataclass(frozen=True)
class NamePrecision:
    """If a text has most of a label's name: how often such texts had the label."""

    hits: Floats
    uses: Floats

    @classmethod
    def fit(cls, match: NameMatch, labels: Labels, known: Labels) -> "NamePrecision":
        named = known & (match.coverage > MOST_OF_A_NAME)
        return cls((named & labels).sum(0, dtype=np.float32), named.sum(0, dtype=np.float32))

    def __call__(self, match: NameMatch, own: Labels | None = None, known: Labels | None = None) -> Floats:
        named, hits, uses = match.coverage > MOST_OF_A_NAME, self.hits, self.uses
        usual = (hits.sum() + 1) / (uses.sum() + 2)
        if own is not None and known is not None:
            hits, uses = hits - (named & own), uses - (named & known)
        return named * (hits + 2 * usual) / (uses + 2)


@dataclass(frozen=True)
class Centroids:
    """The cosine to the mean of a label's examples, which is steadier than the kernel while they are few."""

    sums: Floats

    @classmethod
    def fit(cls, texts: Points, labels: Labels, names: Names) -> "Centroids":
        examples = labels.T.astype(np.float32) @ texts.embeddings
        return cls(examples + names.settings.name_examples * names.points.embeddings)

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
    settings: KernelConfig

    @classmethod
    def fit(cls, texts: Points, labels: Labels, known: Labels, settings: KernelConfig) -> "Keywords":
        terms, holders = by_used_term(texts.terms.sign())
        hits = (holders @ csr_array(labels, dtype=np.float32)).sorted_indices().tocoo()
        uses = np.diff(holders.indptr)[hits.row].astype(np.float32)
        if hits.nnz and not known.all():
            uses -= (holders @ csr_array(~known, dtype=np.float32))[hits.row, hits.col]
        shape = texts.terms.shape[1], labels.shape[1]
        return cls(csr_array((hits.data, (terms[hits.row], hits.col)), shape), uses, settings)

    def __call__(self, texts: Points, own: Labels | None = None, known: Labels | None = None) -> Floats:
        if own is None:
            return np.cbrt(self._of_new_texts.sums_over_present(texts.terms))
        has, lacks = (self._cubed_precisions(hit, 1).sums_over_present(texts.terms) for hit in (1, 0))
        left_out = np.cbrt(np.where(own, has, lacks))
        return left_out if known is None or known.all() else np.where(known, left_out, self(texts))

    @cached_property
    def _of_new_texts(self) -> TermTable:
        return self._cubed_precisions(0, 0)

    @cached_property
    def _entries(self) -> coo_array:
        return self.hits.tocoo()

    def _cubed_precisions(self, own_hit: int, own_use: int) -> TermTable:
        precisions = (self.hits.data - own_hit) / (self.uses - own_use + self.settings.keyword_smoothing)
        return TermTable(coo_array((precisions**3, self._entries.coords), self.hits.shape))
