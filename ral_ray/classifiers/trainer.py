"""Fits a learner's classifier round after round, and sets its thresholds."""

import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from ral_ray.classifiers import CLASSIFIERS
from ral_ray.classifiers.base import Classifier, Estimator, FittedModel, InPlace
from ral_ray.classifiers.calibration import as_shares, expected_f1, f1_thresholds, with_left_out
from ral_ray.classifiers.metrics import best_threshold, cross_entropy, f1_scores
from ral_ray.classifiers.snapshots import Snapshots
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.config.trial import Method
from ral_ray.corpus.corpus import SplitName
from ral_ray.errors import UserError
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import SAMPLE_SIZE, SHARD_SIZE
from ral_ray.features.texts import Context, Texts
from ral_ray.util.arrays import Floats, Labels, Rows, State, part, prefixed
from ral_ray.util.plugins import load_class
from ral_ray.util.streams import stream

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
class TrainedModel:
    """A fitted model with its thresholds: what sweeps score, campaigns export and `predict` loads."""

    settings: ClassifierConfig
    fitted: FittedModel
    thresholds: Floats  # one per label
    # Straight after a fit that has them: the labelled rows' probabilities, each as if it had not been
    # labelled, and likewise those of the pool's sample.
    left_out: Floats | None = None
    sample: Floats | None = None

    def probabilities(self, texts: Texts, split: SplitName, rows: Rows) -> Floats:
        """Rows x labels."""
        found = np.asarray(self.fitted.predict(texts, split, rows), np.float32)
        if found.shape != (expected := (len(rows), len(self.thresholds))):
            raise UserError(f"the classifier predicted an array of shape {found.shape}, not {expected}")
        if not (found.min() >= 0 and found.max() <= 1):
            raise UserError(
                "the classifier predicted values that are no probabilities; did its training diverge?"
            )
        return as_shares(found) if self.settings.single_label else found

    def decide(self, probabilities: Floats) -> Labels:
        """The labels that reach their thresholds; with one label a text, the one furthest above its own."""
        if not self.settings.single_label:
            return probabilities >= self.thresholds
        return np.arange(len(self.thresholds)) == (probabilities - self.thresholds).argmax(-1, keepdims=True)


@dataclass(frozen=True)
class Posterior:
    """A ranker's need of samples from the classifier's posterior, for the first candidates."""

    draws: int
    candidates: int


Need = str | Posterior  # `probabilities` or `representations`


class ModelOutputs:
    """What rankers asked of the classifier, by pool row, for the candidates and the labelled rows."""

    def __init__(
        self,
        thresholds: Floats,
        probabilities: Floats | None = None,
        representations: Floats | None = None,
        samples: dict[Posterior, Floats] | None = None,
    ) -> None:
        self.thresholds = thresholds  # one per label
        self.samples = samples or {}  # each draws x first candidates x labels
        self._tables = {"probabilities": probabilities, "representations": representations}

    @property
    def probabilities(self) -> Floats:
        return self._table("probabilities")

    @property
    def representations(self) -> Floats:
        return self._table("representations")

    def _table(self, need: str) -> Floats:
        if (table := self._tables[need]) is None:
            raise UserError(
                f'a ranker that reads model.{need} must say so: add needs = ("{need}",) to its class'
            )
        return table


class Trainer:
    """`validation` holds the labels of the validation split. Without any, thresholds come from the fit."""

    def __init__(self, pool: TextPool, settings: Method, seed: int, validation: Labels | None = None) -> None:
        self._texts = Texts(pool)
        self._context = Context(self._texts, settings, seed)
        self._validation = (
            np.empty((0, len(self._texts.label_keys)), bool) if validation is None else validation
        )
        self._snapshots: Snapshots | None = None
        self.reset()

    def use_snapshots(self, snapshots: Snapshots) -> None:
        self._snapshots = self._estimator.snapshots = snapshots

    def reset(self, final: bool = False) -> None:
        settings = self._context.settings
        if final:
            settings = settings.model_copy(update={"classifier": settings.final_classifier})
        made = load_class(settings.classifier.kind, CLASSIFIERS)(replace(self._context, settings=settings))
        self._estimator: Estimator = InPlace(made) if isinstance(made, Classifier) else made
        self._estimator.snapshots = self._snapshots
        self._settings, self._is_final = settings.classifier, final
        self._model: TrainedModel | None = None

    def device(self) -> str:
        torch = sys.modules.get("torch")  # if nothing has loaded it, nothing ran on a GPU
        return torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else "cpu"

    def model(self) -> TrainedModel:
        assert self._model, "nothing has been fitted"
        return self._model

    def fit(
        self,
        rows: Rows,
        labels: Labels,
        rng: np.random.Generator,
        last: bool = False,
        known: Labels | None = None,
    ) -> Fit:
        """Where `known` is false, a text counts neither for nor against that label."""
        if last and self._context.settings.final_classifier:
            self.reset(final=True)
        previous = self._model.fitted if self._model else None
        gaps = {} if known is None or known.all() else {"known": known}
        labels = labels if known is None else labels & known
        fitted, training = self._estimator.fit(rows, labels, self._validation, rng, previous, **gaps)
        model = TrainedModel(self._settings, fitted, np.full(labels.shape[1], 0.5, np.float32))
        if (left_out := training.left_out) is not None:
            left_out = as_shares(left_out) if self._settings.single_label else left_out
            sample = model.probabilities(self._texts, "pool", self._texts.rows("pool")[:SAMPLE_SIZE])
            sample = with_left_out(sample, rows, left_out)
            thresholds = f1_thresholds(sample, self._settings.kernel.lowest_threshold)
            model = replace(model, thresholds=thresholds, left_out=left_out, sample=sample)
            f1 = expected_f1(sample, model.decide(sample)).mean()
            loss = cross_entropy(labels[known], left_out[known]) if gaps else cross_entropy(labels, left_out)
        elif not len(self._validation):
            raise UserError("data.max_validation: this classifier needs validation texts for its threshold")
        if len(self._validation):
            model, f1, loss = self._tuned_on_validation(model)
        self._model = model
        threshold = float(np.median(model.thresholds))
        return Fit(float(f1), loss, threshold, training.optimiser_steps, training.epoch_losses)

    def predict(self, split: SplitName) -> Labels:
        model = self.model()
        return np.concatenate(
            [model.decide(model.probabilities(self._texts, split, rows)) for rows in self._chunks(split)]
        )

    def probabilities(self, rows: Rows) -> Floats:
        return self.model().probabilities(self._texts, "pool", rows)

    def representations(self, rows: Rows) -> Floats:
        return self.model().fitted.represent(self._texts, rows)

    def outputs(self, needs: Collection[Need], candidates: Rows, labelled: Rows) -> ModelOutputs:
        probabilities = representations = None
        if "probabilities" in needs:
            probabilities = _by_pool_row(self.probabilities, np.sort(candidates), np.sort(labelled))
        if "representations" in needs:
            representations = _by_pool_row(self.representations, np.union1d(candidates, labelled))
        samples = {
            need: self._sample(candidates[: need.candidates], need.draws, len(labelled))
            for need in needs
            if isinstance(need, Posterior)
        }
        return ModelOutputs(self.model().thresholds, probabilities, representations, samples)

    def state(self) -> State:
        own = {"thresholds": self.model().thresholds, "is_final": np.array(self._is_final)}
        return own | prefixed("classifier", self.model().fitted.state())

    def restore(self, state: State) -> None:
        if state["is_final"]:
            self.reset(final=True)
        fitted = self._estimator.restore(part("classifier", state))
        self._model = TrainedModel(self._settings, fitted, state["thresholds"])

    def _sample(self, rows: Rows, draws: int, labelled: int) -> Floats:
        rng = stream(self._context.seed, "posterior", labelled)
        return self.model().fitted.sample(self._texts, rows, draws, rng)

    def _tuned_on_validation(self, model: TrainedModel) -> tuple[TrainedModel, float, float]:
        """Tunes one number: the threshold of all labels, or a shift in the log-odds of each one's own."""
        gold, chunks = self._validation, self._chunks("validation")
        probabilities = np.concatenate(
            [model.probabilities(self._texts, "validation", rows) for rows in chunks]
        )
        if model.left_out is None:
            thresholds = np.full_like(model.thresholds, best_threshold(gold, probabilities))
        elif self._settings.single_label:  # a common shift would hardly change which label wins
            thresholds = model.thresholds
        else:
            own = logit(model.thresholds)
            thresholds = expit(own + logit(best_threshold(gold, expit(logit(probabilities) - own))))
        model = replace(model, thresholds=thresholds)
        return (
            model,
            f1_scores(gold, model.decide(probabilities)).macro_f1,
            cross_entropy(gold, probabilities),
        )

    def _chunks(self, split: SplitName) -> list[Rows]:
        return in_chunks(self._texts.rows(split))


def in_chunks(rows: Rows) -> list[Rows]:
    return np.split(rows, range(CHUNK_SIZE, len(rows), CHUNK_SIZE))


def _by_pool_row(compute: Callable[[Rows], Floats], *groups: Rows) -> Floats:
    table: Floats | None = None
    for chunk in (chunk for rows in groups if len(rows) for chunk in in_chunks(rows)):
        values = compute(chunk)
        if table is None:
            table = np.zeros((np.concatenate(groups).max() + 1, values.shape[1]), np.float32)
        table[chunk] = values
    assert table is not None
    return table
