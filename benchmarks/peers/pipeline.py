"""Active learning on fixed features, with scikit-learn's heads and scikit-activeml's strategies.

scikit-activeml knows one label a text. With several, its uncertainty is taken label by label.
"""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, CoreSet, TypiClust, uncertainty_scores
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

from benchmarks.peers.jobs import TUNING_SEED, macro_f1, side_by_side

HEADS = {
    "dense": [
        *({"alpha": alpha} for alpha in (0.1, 0.3, 1)),
        *({"C": c, "class_weight": weights} for c in (1, 10, 100) for weights in (None, "balanced")),
    ],
    "sparse": [{"C": c, "class_weight": "balanced", "l1_ratio": 1} for c in (1, 3, 10, 30)],
}


class Head:
    """Ridge regression, or logistic regression: multinomial on dense single-label data, else by label."""

    def __init__(self, settings, single_label):
        self.multinomial = single_label and settings.keys() == {"C", "class_weight"}
        if "alpha" in settings:
            self.model = Ridge(**settings)
        elif self.multinomial:
            self.model = LogisticRegression(max_iter=500, **settings)
        else:
            self.model = OneVsRestClassifier(
                LogisticRegression(solver="liblinear", random_state=0, **settings)
            )

    def fit(self, features, gold):
        self._label_count = gold.shape[1]
        with warnings.catch_warnings(action="ignore"):  # of labels that have no example yet
            self.model.fit(features, gold.argmax(1) if self.multinomial else gold * 1)
        return self

    def __call__(self, features):
        if isinstance(self.model, Ridge):
            return self.model.predict(features).clip(1e-4, 1 - 1e-4)
        chances = np.zeros((features.shape[0], self._label_count))
        chances[:, self.model.classes_] = self.model.predict_proba(features)
        return chances


@dataclass(frozen=True)
class Pipeline:
    features: dict  # of each split
    gold: dict
    single_label: bool
    update_size: int

    def strategies(self, kind, head):
        native = ["badge"] if Head(head, self.single_label).multinomial else []
        return [
            "random",
            "entropy",
            "margin",
            *(["coreset", "typiclust", *native] if kind == "dense" else []),
        ]

    def play(self, head, strategy, seed, labelled, budget):
        """The last round's scores, and the rows that were labelled."""
        labelled, final_size, rng = np.array(labelled), len(labelled) + budget, np.random.default_rng(seed)
        while True:
            model = Head(head, self.single_label)
            model.fit(self.features["train"][labelled], self.gold["train"][labelled])
            chances = {split: model(self.features[split]) for split in ("validation", "test")}
            scores = macro_f1(self.gold, chances, self.single_label)
            if len(labelled) >= final_size:
                return scores | {"rows": labelled.tolist()}
            chosen = self._query(strategy, model, scores["threshold"], labelled, rng)
            labelled = np.concatenate([labelled, chosen])

    def play_all(self, trials):
        return side_by_side(partial(_play_share, self), trials, "fork")

    def best_head(self, kind, labels):
        """By validation macro-F1 after one fit to random texts."""
        trials = [(head, "random", TUNING_SEED, self._random_rows(labels), 0) for head in HEADS[kind]]
        return self._best(trials)[0]

    def best_strategy(self, kind, head, initial, budget):
        """By validation macro-F1 at the end of a run."""
        start = self._random_rows(initial)
        return self._best([(head, name, TUNING_SEED, start, budget) for name in self.strategies(kind, head)])[
            1
        ]

    def _best(self, trials):
        return trials[np.argmax([scores["validation"] for scores in self.play_all(trials)])]

    def _random_rows(self, count):
        return np.random.default_rng(TUNING_SEED).permutation(len(self.gold["train"]))[:count]

    def _query(self, strategy, model, threshold, labelled, rng):
        pool, gold = self.features["train"], self.gold["train"]
        free = np.setdiff1d(np.arange(len(gold)), labelled)
        if strategy == "random":
            return rng.choice(free, self.update_size, replace=False)
        if strategy in ("entropy", "margin"):
            doubt = self._uncertainty(strategy, model(pool[free]), threshold)
            return free[np.argsort(-doubt, kind="stable")[: self.update_size]]
        # These read only which texts are labelled, but for BADGE, which is used with one label a text.
        known = np.full(len(gold), np.nan)
        known[labelled] = gold[labelled].argmax(1)
        made = {"coreset": CoreSet, "typiclust": TypiClust, "badge": Badge}[strategy]
        own = {"clf": SklearnClassifier(model.model, classes=range(gold.shape[1]))} if made is Badge else {}
        return made(random_state=rng.integers(2**31).item()).query(
            pool, known, batch_size=self.update_size, **own
        )

    def _uncertainty(self, strategy, chances, threshold):
        if self.single_label:
            shares = chances / chances.sum(1, keepdims=True)
            return uncertainty_scores(shares, method="margin_sampling" if strategy == "margin" else strategy)
        if strategy == "margin":  # of the label that is nearest to the threshold
            return -np.abs(chances - threshold).min(1)
        pairs = np.column_stack([1 - chances.ravel(), chances.ravel()])
        return uncertainty_scores(pairs, method="entropy").reshape(chances.shape).sum(1)


def _play_share(pipeline, trials, threads):
    with threadpool_limits(threads):
        return [pipeline.play(*trial) for trial in trials]
