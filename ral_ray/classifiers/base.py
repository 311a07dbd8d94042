"""The interfaces of a classifier."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ral_ray.classifiers.snapshots import Snapshots
from ral_ray.corpus.corpus import SplitName
from ral_ray.errors import UserError
from ral_ray.features.texts import Context, Texts
from ral_ray.util.arrays import Floats, Labels, Rows, State


@dataclass(frozen=True)
class Training:
    optimiser_steps: int = 0
    epoch_losses: list[float] = field(default_factory=list)
    # Calibrated probabilities of the labelled rows, each as if it had not been labelled. A classifier
    # that has them gets a threshold per label, and needs no validation set.
    left_out: Floats | None = None


class FittedModel(ABC):
    """The result of one fit. No later fit changes it."""

    @abstractmethod
    def predict(self, texts: Texts, split: SplitName, rows: Rows) -> Floats:
        """Probabilities, rows x labels. The texts need not be those that it was fitted on."""

    @abstractmethod
    def represent(self, texts: Texts, rows: Rows) -> Floats:
        """A vector for each of these pool rows."""

    def sample(self, texts: Texts, rows: Rows, count: int, rng: np.random.Generator) -> Floats:
        """Draws x pool rows x labels: the probabilities under models drawn from its posterior."""
        raise UserError("this classifier gives no samples from a posterior, which `bald` needs")

    @abstractmethod
    def state(self) -> State:
        """What a checkpoint keeps: all that `Estimator.restore` needs, given the same corpus."""

    def arrays(self) -> State:
        """What an export keeps: all that it needs to predict, beside its settings and encoder."""
        raise UserError("only the built-in classifiers can be exported")


class Estimator(ABC):
    """Fits a model once a round. One that can leave answers out takes `known` too, as `Trainer.fit` does."""

    snapshots: Snapshots | None = None  # in a sweep

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def fit(
        self, rows: Rows, labels: Labels, validation: Labels, rng: np.random.Generator, previous: Any
    ) -> tuple[FittedModel, Training]:
        """Learns from all pool rows labelled so far, oldest first. `previous` is its last model, or None."""

    @abstractmethod
    def restore(self, state: State) -> FittedModel: ...


class Classifier(ABC):
    """The simpler interface for plug-ins, after scikit-learn's: one object, fitted in place once a round."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def fit(self, rows: Rows, labels: Labels, validation: Labels, rng: np.random.Generator) -> Training:
        """Learns from all pool rows labelled so far, oldest first."""

    @abstractmethod
    def predict(self, split: SplitName, rows: Rows) -> Floats:
        """Probabilities, rows x labels."""

    @abstractmethod
    def represent(self, rows: Rows) -> Floats:
        """A vector for each of these pool rows."""

    @abstractmethod
    def state(self) -> State:
        """All that `restore` needs to predict and go on learning as this object would."""

    @abstractmethod
    def restore(self, state: State) -> None: ...


@dataclass
class InPlace(Estimator, FittedModel):
    """A `Classifier` as both an estimator and its latest model, which is the only one that a trial uses."""

    classifier: Classifier

    def fit(
        self, rows: Rows, labels: Labels, validation: Labels, rng: np.random.Generator, previous: Any
    ) -> tuple[FittedModel, Training]:
        training = self.classifier.fit(rows, labels, validation, rng)
        if not isinstance(training, Training):
            raise UserError(f"{type(self.classifier).__name__}.fit must return Training()")
        return self, training

    def restore(self, state: State) -> FittedModel:
        self.classifier.restore(state)
        return self

    def predict(self, texts: Texts, split: SplitName, rows: Rows) -> Floats:
        return self.classifier.predict(split, rows)

    def represent(self, texts: Texts, rows: Rows) -> Floats:
        return self.classifier.represent(rows)

    def state(self) -> State:
        return self.classifier.state()
