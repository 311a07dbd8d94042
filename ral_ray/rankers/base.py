"""The interface of a ranker."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ral_ray.classifiers.trainer import ModelOutputs, Need
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.config.section import Section
from ral_ray.errors import UserError
from ral_ray.features.texts import Context, Feature
from ral_ray.util.arrays import Floats, Labels, Rows


@dataclass(frozen=True)
class Question:
    candidates: Rows  # the unlabelled pool rows, in a random order that also breaks ties
    labelled: Rows
    labels: Labels  # of the labelled rows
    count: int  # texts to select; for an agent's state, its window

    @property
    def rarity(self) -> Floats:
        """Of each label: 1 with no example so far, 1/2 with one, and so on."""
        return 1 / (1 + self.labels.sum(0, dtype=np.float32))


class Ranker(ABC):
    """Built once per trial. It must keep nothing from round to round that changes an answer."""

    class Settings(Section):
        """Set as `rankers.NAME.KEY`, and read as `self.settings`."""

    version: ClassVar[int] = 1  # raised by any change that alters its results
    costly: ClassVar[bool] = False  # it then scores in an actor of its own, as every plug-in does
    classifier_keys: ClassVar[tuple[str, ...]] = ()  # those that it reads itself, whatever the classifier is
    needs: tuple[Need, ...] = ()

    def __init__(self, context: Context) -> None:
        self.context = context
        self.settings: Any = context.own_settings or self.Settings()

    @classmethod
    def pool_features(cls, settings: Any, classifier: ClassifierConfig) -> list[Feature]:
        """Those that it needs of the whole pool, for the encoder actors to compute beforehand."""
        return []

    @property
    def single_label(self) -> bool:
        """Whether each text has exactly one label."""
        return bool(self.context.settings.classifier.single_label)

    @abstractmethod
    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        """A number per candidate: the higher, the more it deserves a label."""

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        """`question.count` different candidates."""
        return question.candidates[best_first(self.score(question, model, rng), question)[: question.count]]


def best_first(scores: Floats, question: Question) -> Rows:
    """Positions among the candidates."""
    scores = np.asarray(scores, np.float64)
    if scores.shape != question.candidates.shape or np.isnan(scores).any():
        raise UserError(
            f"a ranker must score each of the {len(question.candidates)} candidates with a number"
        )
    return np.argsort(-scores, kind="stable")
