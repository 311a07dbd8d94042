"""The interface of a classifier."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ral_ray.corpus.corpus import SplitName
from ral_ray.errors import UserError
from ral_ray.features.texts import Context
from ral_ray.util.arrays import Floats, Labels, Rows, State

if TYPE_CHECKING:
    from ral_ray.classifiers.kernel.classifier import FittedKernel


@dataclass(frozen=True)
class Training:
    optimiser_steps: int = 0
    epoch_losses: list[float] = field(default_factory=list)
    # Calibrated probabilities of the labelled rows, each as if it had not been labelled. A classifier
    # that has them gets a threshold per label, and needs no validation set.
    left_out: Floats | None = None


@dataclass(frozen=True)
class Portable:
    """What an exported model predicts with. With both parts, the network corrects the kernel's log-odds."""

    kernel: "FittedKernel | None" = None
    network: State | None = None


class Classifier(ABC):
    """Built anew for each episode, then fitted once a round."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def fit(self, rows: Rows, labels: Labels, validation: Labels, rng: np.random.Generator) -> Training:
        """Learns from all the pool rows labelled so far, which come in the order of their purchase."""

    @abstractmethod
    def predict(self, split: SplitName, rows: Rows) -> Floats:
        """Probabilities, texts x labels."""

    @abstractmethod
    def represent(self, rows: Rows) -> Floats:
        """A vector for each of these pool rows."""

    @abstractmethod
    def state(self) -> State:
        """All that `restore` needs to predict and go on learning as this object would."""

    @abstractmethod
    def restore(self, state: State) -> None: ...

    def portable(self) -> Portable:
        raise UserError("only the built-in classifiers can be exported")
