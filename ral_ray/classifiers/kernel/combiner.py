"""Corrects the head's log-odds by what its probabilities say about the unlabelled pool and the other labels.

A term that no labelled text has can still point to a label, if the pool texts that have it look like that
label's. Such evidence has fixed weights: a labelled text has shaped the pool's probabilities, so a fit would
overrate it. The weights of the text's other labels are fitted, to the labelled texts left out in turn.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from ral_ray.classifiers.calibration import fit_logistic
from ral_ray.classifiers.kernel.head import best_of_the_others
from ral_ray.config.classifier import KernelConfig
from ral_ray.util.arrays import Floats, Labels, Rows

LEAST_LOG_ODDS = -5  # lower ones stay as they are, which spares most of the work
LEAST_TEXTS = 5  # that a term must occur in
MOST_CELLS = 2**23  # of the table of terms x labels
MOST_DEVIATIONS = 3  # features are clipped here, so that an unusual text gets no wild correction
CHANCE_FLOOR = 0.003  # added to a probability before its logarithm is taken
TEXTS_FOR_TREND = 1024

Cells = tuple[Rows, ...]  # the texts and the labels of some entries in a table of texts x labels


@dataclass(frozen=True)
class CommonTerms:
    """The TF-IDF vectors of the pool's sample, cut down to the terms that many of its texts share."""

    terms: Rows  # ascending
    texts: csr_array

    @classmethod
    def of(cls, texts: csr_array, label_count: int, least_texts: int) -> "CommonTerms":
        terms, holders = np.unique(texts.indices, return_counts=True)
        commonest = np.argsort(-holders, kind="stable")[: MOST_CELLS // label_count]
        terms = np.sort(terms[commonest[holders[commonest] >= max(least_texts, LEAST_TEXTS)]])
        return cls(terms, texts[:, terms])


@dataclass(frozen=True)
class Trend:
    """Keeps of some features only what the head's log-odds do not foretell, so that its calibration stays."""

    lines: Floats  # 2 x features: the intercept and slope of each
    spreads: Floats  # about those lines

    @classmethod
    def fit(cls, log_odds: Floats, features: Floats) -> "Trend":
        design, stakes = _with_constant(log_odds), expit(log_odds) * expit(-log_odds)
        weighted = design.T * stakes
        lines = np.linalg.solve(weighted @ design + np.eye(2, dtype=np.float32) / 100, weighted @ features)
        return cls(lines, np.sqrt((stakes @ np.square(features - design @ lines) + 0.1) / (stakes.sum() + 1)))

    def surprises(self, log_odds: Floats, features: Floats) -> Floats:
        deviations = (features - _with_constant(log_odds) @ self.lines) / self.spreads
        fade_in = np.minimum(log_odds - LEAST_LOG_ODDS, 1)  # so that scores have no step
        return deviations.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS) * fade_in[:, None]


@dataclass(frozen=True)
class TermProfiles:
    """For each label, the sum of the sample's TF-IDF vectors, each weighted by the label's probability."""

    terms: Rows
    sums: Floats  # terms x labels
    masses: Floats  # the sums with all weights at one
    rates: Floats  # each label's mean probability
    typical: Floats  # the product of a text with the sum, on average over the texts that have the label

    @classmethod
    def fit(cls, sample: CommonTerms, chances: Floats) -> "TermProfiles":
        sums, rates = np.ascontiguousarray(sample.texts.T @ chances), chances.mean(0) + 1e-6
        typical = np.square(sums).sum(0) / (len(chances) * rates) + 1e-6
        return cls(sample.terms, sums, sample.texts.sum(axis=0), rates, typical)

    def __call__(self, texts: csr_array, cells: Cells, own: Floats | float = 0) -> Floats:
        """The closeness to the label's sum, and the label's probability among the texts that share terms.

        `texts` have only the common terms. `own` is a cell's weight in the sums, if it is to be left out.
        """
        (text, label), shares = cells, texts.copy()
        shares.data /= self.masses[shares.indices] + 0.3
        products, shared = (
            np.maximum((side @ self.sums)[cells] - own * (side * texts).sum(axis=1)[text], 0)
            for side in (texts, shares)
        )
        rates, total = self.rates[label], texts.sum(axis=1)[text]
        as_usual = 0.3 * shares.sum(axis=1)[text] + 0.1  # rare terms and short texts say little
        shared = (shared + as_usual * rates) / (total + 0.1)
        return np.column_stack([np.log(products / self.typical[label] + 0.1), _log_ratio(shared, rates)])


@dataclass(frozen=True)
class Cooccurrence:
    """The probability of a label that those of the text's other labels imply."""

    pairs: csr_array  # labels x labels, with an empty diagonal
    examples: Floats

    @classmethod
    def fit(cls, labels: Labels) -> "Cooccurrence":
        given = csr_array(labels, dtype=np.float32)
        pairs = (given.T @ given).tocoo()
        return cls(
            csr_array((pairs.data * (pairs.row != pairs.col), pairs.coords), pairs.shape), given.sum(axis=0)
        )

    def __call__(self, chances: Floats, own: Labels | None) -> Floats:
        if own is None:
            return (chances / (self.examples + 2)) @ self.pairs
        shares = chances / (self.examples + 2 - own)
        from_itself = own * ((shares * own).sum(1, keepdims=True) - shares)
        return np.maximum(shares @ self.pairs - from_itself, 0)


@dataclass(frozen=True)
class Combiner:
    profiles: TermProfiles
    profile_trend: Trend
    profile_weights: Floats
    cooccurrence: Cooccurrence
    label_trend: Trend
    label_weights: Floats

    @classmethod
    def fit(
        cls,
        sample: CommonTerms,
        sample_log_odds: Floats,
        left_out: Floats,
        labels: Labels,
        known: Labels,
        settings: KernelConfig,
    ) -> tuple["Combiner", Floats]:
        """The combiner, and the `left_out` log-odds, corrected by the fitted weights alone."""
        profiles, cooccurrence = TermProfiles.fit(sample, expit(sample_log_odds)), Cooccurrence.fit(labels)
        cells = np.nonzero(sample_log_odds[:TEXTS_FOR_TREND] > LEAST_LOG_ODDS)
        log_odds = sample_log_odds[cells]
        profile_trend = Trend.fit(log_odds, profiles(sample.texts[:TEXTS_FOR_TREND], cells, expit(log_odds)))
        fixed = np.array([settings.profile_weight, settings.shared_terms_weight], np.float32)

        cells, corrected = np.nonzero((left_out > LEAST_LOG_ODDS) & known), left_out.copy()
        log_odds, chances = left_out[cells], expit(left_out)
        features = _other_labels(chances, cooccurrence(chances, labels), profiles.rates, cells)
        design = (label_trend := Trend.fit(log_odds, features)).surprises(log_odds, features)
        start, importance = np.zeros(design.shape[1], np.float32), np.ones(len(design))
        fitted = fit_logistic(design, labels[cells], importance, start, settings.combiner_penalty, log_odds)
        corrected[cells] += design @ fitted
        return cls(profiles, profile_trend, fixed, cooccurrence, label_trend, fitted), corrected

    def __call__(self, terms: csr_array, log_odds: Floats) -> Floats:
        cells, corrected, chances = np.nonzero(log_odds > LEAST_LOG_ODDS), log_odds.copy(), expit(log_odds)
        by_terms = self.profiles(terms[:, self.profiles.terms], cells)
        by_labels = _other_labels(chances, self.cooccurrence(chances, None), self.profiles.rates, cells)
        corrected[cells] += self.profile_trend.surprises(log_odds[cells], by_terms) @ self.profile_weights
        corrected[cells] += self.label_trend.surprises(log_odds[cells], by_labels) @ self.label_weights
        return corrected


def _other_labels(chances: Floats, implied: Floats, rates: Floats, cells: Cells) -> Floats:
    """For each cell: its best rival, the text's total with and without it, and how far they imply it."""
    text, label = cells
    total = chances.sum(1)[text]
    sums = np.log([total, total - chances[cells] + 0.02])
    implication = _log_ratio(implied[cells] / total, rates[label])
    return np.column_stack([best_of_the_others(chances)[cells], *sums, implication])


def _with_constant(log_odds: Floats) -> Floats:
    return np.column_stack([np.ones_like(log_odds), np.minimum(log_odds, 3)])


def _log_ratio(chances: Floats, usual: Floats) -> Floats:
    return np.log((chances + CHANCE_FLOOR) / (usual + CHANCE_FLOOR))
