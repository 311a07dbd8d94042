"""The baselines that read the predicted distribution: entropy, margin, least confidence, CAL and BALD.

Each was published for one label a text. With several, a *set* of labels takes the place of a class, and
its probability is the product over the labels. Every formula then factorises, and costs one pass over them.
"""

from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt
from scipy.special import entr
from sklearn.neighbors import NearestNeighbors

from ral_ray.classifiers.trainer import ModelOutputs, Posterior, in_chunks
from ral_ray.config.section import Section
from ral_ray.features.texts import Context
from ral_ray.rankers.base import Question, Ranker
from ral_ray.util.arrays import Floats

TINY = 1e-9  # keeps logarithms finite


def distributions(probabilities: Floats, single_label: bool) -> Floats:
    """Outcomes x texts x independent variables: one variable over the classes, or a coin for each label."""
    chances = np.clip(probabilities.astype(np.float64), TINY, 1 - TINY)
    if single_label:
        return (chances / chances.sum(1, keepdims=True)).T[:, :, None]
    return np.stack([1 - chances, chances])


def entropy(predicted: Floats) -> Floats:
    """Of each text, in nats."""
    return entr(predicted).sum((0, 2))


class ConfidenceRanker(Ranker):
    """Scores each text by its own predicted distribution alone."""

    needs = ("probabilities",)

    @staticmethod
    @abstractmethod
    def doubt(predicted: Floats) -> Floats:
        """A number per text, from its `distributions`."""

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        single_label = self.single_label
        chunks = (model.probabilities[rows] for rows in in_chunks(question.candidates))
        return np.concatenate([self.doubt(distributions(chunk, single_label)) for chunk in chunks])


class Entropy(ConfidenceRanker):
    """The entropy of the predicted label set."""

    doubt = staticmethod(entropy)


class LeastConfidence(ConfidenceRanker):
    """Minus the log-probability of the likeliest label set. With many labels, 1 - p would round to 1."""

    @staticmethod
    def doubt(predicted: Floats) -> Floats:
        return -np.log(predicted.max(0)).sum(1)


class Margin(ConfidenceRanker):
    """Minus the logarithm of the gap between the probabilities of the two likeliest label sets."""

    @staticmethod
    def doubt(predicted: Floats) -> Floats:
        second, best = np.partition(predicted, -2, axis=0)[-2:]
        # The runner-up differs from the likeliest set in the one variable that is closest to a tie.
        runner_up = (second / best).max(1)
        return -np.log(best).sum(1) - np.log(np.maximum(1 - runner_up, TINY))


class Cal(Ranker):
    """CAL (Margatina et al. 2021): texts that are predicted otherwise than their labelled neighbours."""

    needs = ("probabilities", "representations")

    class Settings(Section):
        neighbours: PositiveInt = Field(10, description="Labelled texts that a candidate is compared with")

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        """The mean of KL(neighbour || candidate)."""
        single_label, count = self.single_label, min(self.settings.neighbours, len(question.labelled))
        index = NearestNeighbors(n_neighbors=count, algorithm="brute")
        index.fit(model.representations[question.labelled])
        known = distributions(model.probabilities[question.labelled], single_label)
        scores = []
        for rows in in_chunks(question.candidates):
            average = index.kneighbors_graph(model.representations[rows]) / count
            predicted = distributions(model.probabilities[rows], single_label)
            # Cross-entropy is linear in the neighbour's distribution, so the neighbours are averaged first.
            nearby = np.stack([average @ outcome for outcome in known])
            scores.append(-(nearby * np.log(predicted)).sum((0, 2)) - average @ entropy(known))
        return np.concatenate(scores)


class Bald(Ranker):
    """BALD (Houlsby et al. 2011): texts about which models drawn from the posterior disagree."""

    class Settings(Section):
        draws: int = Field(10, ge=2, description="Models drawn from the posterior")
        max_candidates: PositiveInt = Field(10_000, description="Random candidates that they predict")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._posterior = Posterior(self.settings.draws, self.settings.max_candidates)
        self.needs = (self._posterior,)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        """Each label's mutual information with the model, summed. Unsampled candidates come last."""
        draws, single_label = model.samples[self._posterior], self.single_label
        mean: Any = sum(distributions(draw, single_label) for draw in draws) / len(draws)
        own = np.mean([entropy(distributions(draw, single_label)) for draw in draws], axis=0)
        scores = np.full(len(question.candidates), -1.0)
        scores[: len(own)] = entropy(mean) - own
        return scores
