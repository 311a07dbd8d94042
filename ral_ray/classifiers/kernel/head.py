"""Turns the kernel's scores and the other evidence into calibrated probabilities.

One logistic regression, shared by all labels, weighs the features. It learns from the labelled texts,
with each text left out in turn, so it needs no validation set, and finds out by itself how much the label
names are worth. No feature says how many examples a label has: left out, that would give the answer away.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ral_ray.classifiers.calibration import fit_logistic, label_scales
from ral_ray.classifiers.kernel.evidence import Centroids, Keywords, NameMatch, Names
from ral_ray.classifiers.kernel.text_space import Points
from ral_ray.util.arrays import Floats, Labels

# The weights before any label is seen, which a few texts or a single class cannot overturn.
STARTING_WEIGHTS = {
    **{"constant": -4.0, "score": 2.0, "scaled": 0.0, "scaled_root": 4.0, "best_other": -1.0, "others": 0.0},
    **{"name": 0.2, "name_if_rare": 0.3, "name_terms": 0.5, "keyword": 1.0, "centroid": 1.0, "lead": 1.0},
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

    @classmethod
    def fit(
        cls,
        texts: Points,
        labels: Labels,
        names: Names,
        left_out_scores: Floats,
        sample_scores: Floats,
        rng: np.random.Generator,
    ) -> tuple["KernelHead", Floats]:
        """The head, and each labelled text's probabilities as if it had not been labelled."""
        head = cls(
            scales=label_scales(sample_scores),
            examples=labels.sum(0, dtype=np.float32),
            centroids=Centroids.fit(texts, labels, names),
            keywords=Keywords.fit(texts, labels, names.settings),
            weights=np.array(list(STARTING_WEIGHTS.values()), np.float32),
        )
        features = head._features(texts, names(texts), left_out_scores, labels)
        chance = np.where(labels | (features["scaled"] > CLEAR_NEGATIVE), 1, NEGATIVES_SAMPLED / labels.size)
        kept = rng.random(labels.shape) < chance
        design = np.column_stack([features[name][kept] for name in STARTING_WEIGHTS])
        importance = np.maximum(1 / chance[kept], 1)
        weights = fit_logistic(design, labels[kept], importance, head.weights, names.settings.head_penalty)
        head = replace(head, weights=weights)
        return head, head._weigh(features)

    def __call__(self, texts: Points, match: NameMatch, scores: Floats) -> Floats:
        return self._weigh(self._features(texts, match, scores))

    def _weigh(self, features: dict[str, Floats]) -> Floats:
        return expit(
            sum(weight * features[name] for name, weight in zip(STARTING_WEIGHTS, self.weights, strict=True))
        )

    def _features(
        self, texts: Points, match: NameMatch, scores: Floats, own: Labels | None = None
    ) -> dict[str, Floats]:
        scaled, centroid = scores / self.scales, self.centroids(texts, own)
        positive = np.maximum(scaled, 0)
        examples = self.examples if own is None else self.examples - own
        return {
            "constant": np.broadcast_to(np.float32(1), scores.shape),
            "score": scores,
            "scaled": scaled,
            "scaled_root": np.sqrt(positive),
            "best_other": _best_of_the_others(positive),
            "others": np.log1p(positive.sum(1, keepdims=True) - positive),
            "name": match.closeness / 3,
            "name_if_rare": match.closeness / 3 / np.sqrt(1 + examples),
            "name_terms": np.sqrt(match.shared_terms),
            "keyword": self.keywords(texts, own),
            "centroid": 2 * centroid,
            "lead": 2 * (centroid - centroid.max(1, keepdims=True)),
        }


def _best_of_the_others(scores: Floats) -> Floats:
    """For each entry, the highest other one in its row, or zero."""
    rows, best = np.arange(len(scores)), scores.argmax(1)
    without_best = scores.copy()
    without_best[rows, best] = 0
    others = np.repeat(scores[rows, best][:, None], scores.shape[1], axis=1)
    others[rows, best] = without_best.max(1)
    return others
