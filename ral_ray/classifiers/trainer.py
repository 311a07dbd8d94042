"""Trains a trial's classifier, tunes its threshold and has it scored."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ral_ray.arrays import Floats, Labels, Rows, State, part, prefixed
from ral_ray.classifiers import CLASSIFIERS
from ral_ray.classifiers.base import Classifier
from ral_ray.classifiers.metrics import Scores, best_threshold, cross_entropy, f1_scores
from ral_ray.config import Method
from ral_ray.corpus.corpus import SplitName
from ral_ray.errors import UserError
from ral_ray.plugins import load_class
from ral_ray.pool.pool import SHARD_SIZE, Pool
from ral_ray.pool.texts import Context, Texts

CHUNK_SIZE = 32 * SHARD_SIZE


@dataclass(frozen=True)
class Fit:
    validation_f1: float
    validation_loss: float
    threshold: float
    optimiser_steps: int
    epoch_losses: list[float]


@dataclass(frozen=True)
class ModelOutputs:
    """What the classifier says of every pool row. What nobody asked for is empty."""

    threshold: float
    probabilities: Floats
    representations: Floats


class Trainer:
    def __init__(self, pool: Pool, settings: Method, seed: int) -> None:
        self._pool = pool
        self._context = Context(Texts(pool), settings, seed)
        self._validation = pool.validation_labels()
        self.reset()

    def reset(self) -> None:
        kind = load_class(self._context.settings.classifier.kind, CLASSIFIERS)
        self._classifier: Classifier = kind(self._context)
        self._threshold = 0.5

    def fit(self, rows: Rows, labels: Labels, rng: np.random.Generator) -> Fit:
        training = self._classifier.fit(rows, labels, self._validation, rng)
        probabilities = np.concatenate(
            [self._predict("validation", rows) for rows in self._chunks("validation")]
        )
        self._threshold = best_threshold(self._validation, probabilities)
        return Fit(
            validation_f1=f1_scores(self._validation, probabilities >= self._threshold).macro_f1,
            validation_loss=cross_entropy(self._validation, probabilities),
            threshold=self._threshold,
            optimiser_steps=training.optimiser_steps,
            epoch_losses=training.epoch_losses,
        )

    def test(self) -> Scores:
        predicted = [self._predict("test", rows) >= self._threshold for rows in self._chunks("test")]
        return self._pool.score_on_test(np.concatenate(predicted))

    def probabilities(self, rows: Rows) -> Floats:
        return self._predict("pool", rows)

    def outputs(self, needs: Collection[str]) -> ModelOutputs:
        probabilities = representations = np.empty((0, 0), np.float32)
        if "probabilities" in needs:
            probabilities = np.concatenate([self.probabilities(rows) for rows in self._chunks("pool")])
        if "representations" in needs:
            representations = np.concatenate(
                [self._classifier.represent(rows) for rows in self._chunks("pool")]
            )
        return ModelOutputs(self._threshold, probabilities, representations)

    def state(self) -> State:
        return {"threshold": np.array(self._threshold), **prefixed("classifier", self._classifier.state())}

    def restore(self, state: State) -> None:
        self._threshold = float(state["threshold"])
        self._classifier.restore(part("classifier", state))

    def _chunks(self, split: SplitName) -> list[Rows]:
        rows = self._context.texts.rows(split)
        return np.split(rows, range(CHUNK_SIZE, len(rows), CHUNK_SIZE))

    def _predict(self, split: SplitName, rows: Rows) -> Floats:
        probabilities = np.asarray(self._classifier.predict(split, rows), np.float32)
        expected = (len(rows), self._validation.shape[1])
        if probabilities.shape != expected:
            raise UserError(
                f"the classifier predicted an array of shape {probabilities.shape}, not {expected}"
            )
        if not (probabilities.min() >= 0 and probabilities.max() <= 1):
            raise UserError(
                "the classifier predicted values that are no probabilities; did its training diverge?"
            )
        return probabilities
