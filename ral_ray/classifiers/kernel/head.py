"""Turns the kernel's scores and the other evidence into calibrated probabilities.

One logistic regression, shared by all labels, weighs the features. It learns from the labelled texts,
with each text left out in turn, so it needs no validation set, and finds out by itself how much the label
names are worth. No feature says how many examples a label has: left out, that would give the answer away.
Each label then gets a shift of its own, for what the shared weights get wrong about it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ral_ray.classifiers.calibration import fit_logistic, label_biases, label_scales
from ral_ray.classifiers.kernel.evidence import Centroids, Keywords, NameMatch, NamePrecision, Names
from ral_ray.classifiers.kernel.sparse import SparseExpert
from ral_ray.classifiers.kernel.text_space import Points
from ral_ray.util.arrays import Floats, Labels

# The weights before any label is seen, which a few texts or a single class cannot overturn.
STARTING_WEIGHTS = {
    **{"constant": -4.0, "score": 2.0, "scaled": 0.0, "scaled_root": 4.0, "best_other": -1.0, "others": 0.0},
    **{"name": 0.2, "name_if_rare": 0.3, "name_terms": 0.5, "keyword": 1.0, "centroid": 1.0, "lead": 1.0},
    **dict.fromkeys(
        ("coverage", "full_coverage", "name_precision", "sparse", "sparse_root", "sparse_other"), 0.0
    ),
}
CLEAR_NEGATIVE = 0.15  # below this scaled score, only a sample of the negatives is fitted
NEGATIVES_SAMPLED = 15_000


@dataclass(frozen=True)
class KernelHead:
    scales: Floats
    examples: Floats  # of each label
    centroids: Centroids
    keywords: Keywords
    weights: Floats
    name_precision: NamePrecision | None
    sparse: SparseExpert | None
    biases: Floats | None
    inverted: Labels | None  # of each label, whether the scores and `labels` are those of its absence

    @classmethod
    def fit(
        cls,
        texts: Points,
        labels: Labels,
        known: Labels,
        inverted: Labels,
        names: Names,
        match: NameMatch,
        left_out_scores: Floats,
        sample_scores: Floats,
        rng: np.random.Generator,
    ) -> tuple["KernelHead", Floats]:
        """The head, and each labelled text's log-odds as if it had not been labelled."""
        settings, sparse, sparse_scores = names.settings, None, None
        if settings.sparse_terms:
            sparse, sparse_scores = SparseExpert.fit(texts.counts, labels, known, settings)
        head = cls(
            scales=label_scales(sample_scores),
            examples=labels.sum(0, dtype=np.float32),
            centroids=Centroids.fit(texts, labels, names),
            keywords=Keywords.fit(texts, labels, known, settings),
            weights=np.empty(0, np.float32),
            name_precision=NamePrecision.fit(match, labels, known) if settings.name_coverage else None,
            sparse=sparse,
            biases=None,
            inverted=inverted if inverted.any() else None,
        )
        features = head._features(texts, match, left_out_scores, sparse_scores, labels, known)
        chance = np.where(labels | (features["scaled"] > CLEAR_NEGATIVE), 1, NEGATIVES_SAMPLED / labels.size)
        kept = known & (rng.random(labels.shape) < chance)
        cells = np.flatnonzero(kept)
        design = np.column_stack([values.take(cells) for values in features.values()])
        start = np.array([STARTING_WEIGHTS[name] for name in features], np.float32)
        importance = np.maximum(1 / chance[kept], 1)
        weights = fit_logistic(design, labels[kept], importance, start, settings.head_penalty)
        head = replace(head, weights=weights)
        if not settings.label_bias:
            return head, head._weigh(features)
        log_odds = head._weigh(features)
        biases, left_out_biases = label_biases(log_odds, labels, known, settings.label_bias)
        return replace(head, biases=biases), log_odds + left_out_biases

    def __call__(self, texts: Points, match: NameMatch, scores: Floats) -> Floats:
        """Log-odds; of an inverted label, those of its absence."""
        features = self._features(texts, match, scores, self.sparse(texts.counts) if self.sparse else None)
        return self._weigh(features) + (0 if self.biases is None else self.biases)

    def probabilities(self, log_odds: Floats) -> Floats:
        return expit(log_odds if self.inverted is None else np.where(self.inverted, -log_odds, log_odds))

    def _weigh(self, features: dict[str, Floats]) -> Floats:
        weighed = (weight * values for values, weight in zip(features.values(), self.weights, strict=True))
        return np.asarray(sum(weighed))

    def _features(
        self,
        texts: Points,
        match: NameMatch,
        scores: Floats,
        sparse_scores: Floats | None,
        own: Labels | None = None,
        known: Labels | None = None,
    ) -> dict[str, Floats]:
        if self.inverted is not None:  # a name says nothing for its label's absence
            match = NameMatch(**{name: values * ~self.inverted for name, values in vars(match).items()})
        scaled, centroid = scores / self.scales, self.centroids(texts, own)
        positive = np.maximum(scaled, 0)
        examples = self.examples if own is None else self.examples - own
        features = {
            "constant": np.broadcast_to(np.float32(1), scores.shape),
            "score": scores,
            "scaled": scaled,
            "scaled_root": np.sqrt(positive),
            "best_other": best_of_the_others(positive),
            "others": np.log1p(positive.sum(1, keepdims=True) - positive),
            "name": match.closeness / 3,
            "name_if_rare": match.closeness / 3 / np.sqrt(1 + examples),
            "name_terms": np.sqrt(match.shared_terms),
            "keyword": self.keywords(texts, own, known),
            "centroid": 2 * centroid,
            "lead": 2 * (centroid - centroid.max(1, keepdims=True)),
        }
        if self.name_precision:
            features["coverage"] = match.coverage
            features["full_coverage"] = match.coverage * np.square(match.coverage)
            features["name_precision"] = self.name_precision(match, own, known)
        if sparse_scores is not None:
            features["sparse"] = sparse_scores
            features["sparse_root"] = np.sqrt(sparse_scores)
            features["sparse_other"] = best_of_the_others(sparse_scores)
        return features


def best_of_the_others(scores: Floats) -> Floats:
    """For each entry, the highest other one in its row, or zero."""
    rows, best = np.arange(len(scores)), scores.argmax(1)
    without_best = scores.copy()
    without_best[rows, best] = 0
    others = np.repeat(scores[rows, best][:, None], scores.shape[1], axis=1)
    others[rows, best] = without_best.max(1)
    return others
