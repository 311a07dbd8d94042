"""Trains a trial's classifier, sets its thresholds and has it scored."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from ral_ray.classifiers import CLASSIFIERS
from ral_ray.classifiers.base import Classifier
from ral_ray.classifiers.calibration import expected_f1, f1_thresholds
from ral_ray.classifiers.metrics import Scores, best_threshold, cross_entropy, f1_scores
from ral_ray.corpus.corpus import SplitName
from ral_ray.errors import UserError
from ral_ray.experiment.config import Method
from ral_ray.features.pool import Pool
from ral_ray.features.shards import SAMPLE_SIZE, SHARD_SIZE
from ral_ray.features.texts import Context, Texts
from ral_ray.util.arrays import Floats, Labels, Rows, State, part, prefixed
from ral_ray.util.plugins import load_class

CHUNK_SIZE = 32 * SHARD_SIZE


@dataclass(frozen=True)
class Fit:
    """With no validation set, the F1 is the one that the classifier expects on the pool."""

    validation_f1: float
    validation_loss: float
    threshold: float  # the median over the labels
    optimiser_steps: int
    epoch_losses: list[float]


@dataclass(frozen=True)
class ModelOutputs:
    """Indexed by pool row: candidates have probabilities, and labelled rows representations too, if asked."""

    thresholds: Floats  # one per label
    probabilities: Floats
    representations: Floats


class Trainer:
    def __init__(self, pool: Pool, settings: Method, seed: int) -> None:
        self._pool = pool
        self._context = Context(Texts(pool), settings, seed)
        self._validation = pool.validation_labels()
        self.reset()

    def reset(self, final: bool = False) -> None:
        settings = self._context.settings
        if final:
            settings = settings.model_copy(update={"classifier": settings.final_classifier})
        kind = load_class(settings.classifier.kind, CLASSIFIERS)
        self.classifier: Classifier = kind(replace(self._context, settings=settings))
        self.thresholds: Floats = np.full(self._validation.shape[1], 0.5, np.float32)
        self._is_final = final
        # After a fit that has them: the labelled rows' probabilities, each as if it had not been labelled,
        # and likewise those of the pool's sample.
        self.left_out: Floats | None = None
        self.sample: Floats = np.empty((0, len(self.thresholds)), np.float32)

    def fit(self, rows: Rows, labels: Labels, rng: np.random.Generator, last: bool = False) -> Fit:
        if last and self._context.settings.final_classifier:
            self.reset(final=True)
        training = self.classifier.fit(rows, labels, self._validation, rng)
        if training.left_out is not None:
            sample = self.probabilities(self._context.texts.rows("pool")[:SAMPLE_SIZE])
            in_sample = rows < len(sample)
            sample[rows[in_sample]] = training.left_out[in_sample]
            self.left_out, self.sample, self.thresholds = training.left_out, sample, f1_thresholds(sample)
            f1, loss = expected_f1(sample, self.thresholds).mean(), cross_entropy(labels, training.left_out)
        elif not len(self._validation):
            raise UserError("data.max_validation: this classifier needs validation texts for its threshold")
        if len(self._validation):
            f1, loss = self._tune_on_validation(per_label=training.left_out is not None)
        threshold = float(np.median(self.thresholds))
        return Fit(float(f1), loss, threshold, training.optimiser_steps, training.epoch_losses)

    def test(self) -> Scores:
        predicted = [self._predict("test", rows) >= self.thresholds for rows in self._chunks("test")]
        return self._pool.score_on_test(np.concatenate(predicted))

    def probabilities(self, rows: Rows) -> Floats:
        return self._predict("pool", rows)

    def outputs(self, needs: Collection[str], candidates: Rows, labelled: Rows) -> ModelOutputs:
        probabilities = representations = np.empty((0, 0), np.float32)
        if "probabilities" in needs:
            probabilities = _by_pool_row(self.probabilities, np.sort(candidates))
        if "representations" in needs:
            representations = _by_pool_row(self.classifier.represent, np.union1d(candidates, labelled))
        return ModelOutputs(self.thresholds, probabilities, representations)

    def state(self) -> State:
        own = {"thresholds": self.thresholds, "is_final": np.array(self._is_final)}
        return own | prefixed("classifier", self.classifier.state())

    def restore(self, state: State) -> None:
        if state["is_final"]:
            self.reset(final=True)
        self.thresholds = state["thresholds"]
        self.classifier.restore(part("classifier", state))

    def _tune_on_validation(self, per_label: bool) -> tuple[float, float]:
        """Tunes one number: the threshold of all labels, or a shift in the log-odds of each one's own."""
        gold, chunks = self._validation, self._chunks("validation")
        probabilities = np.concatenate([self._predict("validation", rows) for rows in chunks])
        if per_label:
            own = logit(self.thresholds)
            self.thresholds = expit(own + logit(best_threshold(gold, expit(logit(probabilities) - own))))
        else:
            self.thresholds = np.full_like(self.thresholds, best_threshold(gold, probabilities))
        return f1_scores(gold, probabilities >= self.thresholds).macro_f1, cross_entropy(gold, probabilities)

    def _chunks(self, split: SplitName) -> list[Rows]:
        return in_chunks(self._context.texts.rows(split))

    def _predict(self, split: SplitName, rows: Rows) -> Floats:
        probabilities = np.asarray(self.classifier.predict(split, rows), np.float32)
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


def in_chunks(rows: Rows) -> list[Rows]:
    return np.split(rows, range(CHUNK_SIZE, len(rows), CHUNK_SIZE))


def _by_pool_row(compute: Callable[[Rows], Floats], rows: Rows) -> Floats:
    table: Floats | None = None
    for chunk in in_chunks(rows):
        values = compute(chunk)
        if table is None:
            table = np.zeros((rows[-1] + 1, values.shape[1]), np.float32)
        table[chunk] = values
    assert table is not None
    return table
