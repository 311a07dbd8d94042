"""The multi-label baselines that weigh how many labels a text should have: MMC and adaptive sampling.

Both were published for one SVM a label. Here the classifier's probabilities stand in for the SVMs' outputs.
"""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import logit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import normalize

from ral_ray.classifiers.trainer import ModelOutputs, in_chunks
from ral_ray.config.section import Section
from ral_ray.rankers.base import Question, Ranker, best_first
from ral_ray.util.arrays import Floats, Rows

TINY = 1e-7  # keeps log-odds finite


class Mmc(Ranker):
    """Maximum loss reduction with maximal confidence (Yang et al. 2009).

    A logistic regression predicts a text's number of labels from its sorted probabilities. That many of its
    likeliest labels are taken as true, and the score is the number of labels expected to differ from them.
    """

    needs = ("probabilities",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        counts = question.labels.sum(1)
        counter = LogisticRegression(max_iter=1000) if np.ptp(counts) else DummyClassifier()
        counter.fit(normalize(descending(model.probabilities[question.labelled]), "l1"), counts)
        scores = []
        for rows in in_chunks(question.candidates):
            chances = descending(model.probabilities[rows])
            present = np.arange(chances.shape[1]) < counter.predict(normalize(chances, "l1"))[:, None]
            scores.append(np.abs(present - chances).sum(1))
        return np.concatenate(scores)


def descending(probabilities: Floats) -> Floats:
    return np.sort(probabilities, axis=1)[:, ::-1].astype(np.float64)


class Adaptive(Ranker):
    """Adaptive sampling (Li and Guo 2013): max-margin uncertainty u and label cardinality inconsistency c.

    Each trade-off b proposes the batch with the highest u^b c^(1 - b). The one is taken that, added to the
    labelled texts with its predicted labels, leaves a retrained model surest of the other candidates.
    """

    needs = ("probabilities", "representations")

    class Settings(Section):
        trade_offs: int = Field(11, ge=2, description="Evenly spaced values of b from 0 to 1")
        ridge: PositiveFloat = Field(1.0, description="Penalty of the least-squares SVM that is retrained")
        error_sample: PositiveInt = Field(5000, description="Random candidates on which it is judged")

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        """The even trade-off."""
        uncertainty, inconsistency = uncertainty_and_inconsistency(question, model)
        return np.sqrt(uncertainty * inconsistency)

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        uncertainty, inconsistency = uncertainty_and_inconsistency(question, model)
        batches = []
        for weight in np.linspace(0, 1, self.settings.trade_offs):
            best = best_first(uncertainty**weight * inconsistency ** (1 - weight), question)
            batches.append(question.candidates[best[: question.count]])
        return min(batches, key=lambda batch: self._error_after(batch, question, model))

    def _error_after(self, batch: Rows, question: Question, model: ModelOutputs) -> float:
        """A ranker cannot retrain the classifier, so a linear model on its representations stands in."""
        vectors = normalize(model.representations[np.concatenate([question.labelled, batch])])
        labels = np.concatenate([question.labels, model.probabilities[batch] >= model.thresholds])
        retrained = Ridge(self.settings.ridge).fit(vectors.astype(np.float64), 2.0 * labels - 1)
        sample = normalize(model.representations[question.candidates[: self.settings.error_sample]])
        return approximate_error(retrained.predict(sample).reshape(len(sample), -1))


def uncertainty_and_inconsistency(question: Question, model: ModelOutputs) -> tuple[Floats, Floats]:
    """Of each candidate. A decision value is a label's log-odds above those of its threshold."""
    margins, counts = [], []
    for rows in in_chunks(question.candidates):
        values = logit(np.clip(model.probabilities[rows], TINY, 1 - TINY)) - logit(model.thresholds)
        # Where one side has no label, the boundary itself stands in for it.
        margins.append(sum(np.nan_to_num(side, posinf=0) for side in nearest_to_boundary(values)))
        counts.append((values >= 0).sum(1))
    inconsistency = np.abs(np.concatenate(counts) - question.labels.sum(1).mean())
    return 1 / np.maximum(np.concatenate(margins), TINY), inconsistency


def approximate_error(values: Floats) -> float:
    """The summed hinge losses of each text's least sure positive label and least sure negative one."""
    return float(sum(np.maximum(1 - side, 0).sum() for side in nearest_to_boundary(values)))


def nearest_to_boundary(values: Floats) -> tuple[Floats, Floats]:
    """How near a text's predicted labels come to a decision value of zero, and how near its others."""
    return np.where(values >= 0, values, np.inf).min(1), np.where(values < 0, -values, np.inf).min(1)
