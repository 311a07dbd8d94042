"""The default way to fine-tune: the network learns to correct the log-odds of the frozen classifier.

It starts by correcting nothing, so it is as good as that classifier from the first round on.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit

from ral_ray.classifiers.base import Classifier, Portable, Training
from ral_ray.classifiers.finetune.heads import Convolutions, MeanOfTokens, Network, Pooling
from ral_ray.classifiers.finetune.optimiser import Examples
from ral_ray.classifiers.finetune.plain import FineTuned
from ral_ray.classifiers.kernel.classifier import KernelClassifier
from ral_ray.corpus.corpus import SplitName
from ral_ray.features.texts import Context
from ral_ray.util.arrays import Floats, Labels, Rows, State, part, prefixed

HELD_BACK = 6  # every sixth labelled text says when to stop, so no validation set is needed


def by_recipe(context: Context) -> Classifier:
    return Residual(context) if context.settings.classifier.recipe == "residual" else FineTuned(context)


class Residual(FineTuned):
    poolings: ClassVar[dict[str, type[Pooling]]] = {"linear": MeanOfTokens, "cnn": Convolutions}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._frozen = KernelClassifier(context)

    def fit(self, rows: Rows, labels: Labels, validation: Labels, rng: np.random.Generator) -> Training:
        frozen = self._frozen.fit(rows, labels, validation, rng)
        held_back = np.arange(len(rows)) % HELD_BACK == HELD_BACK - 1
        if not held_back.any():
            return frozen
        assert frozen.left_out is not None
        offsets = _log_odds(frozen.left_out)
        examples, checks = (
            Examples(self._tokens("pool", rows[chosen]), labels[chosen], offsets[chosen])
            for chosen in (~held_back, held_back)
        )
        return replace(self._train(examples, checks, rng, may_stay=True), left_out=frozen.left_out)

    def predict(self, split: SplitName, rows: Rows) -> Floats:
        correction = self._infer(self._tokens(split, rows), self._network)
        return corrected(self._frozen.predict(split, rows), correction)

    def state(self) -> State:
        return prefixed("network", super().state()) | prefixed("frozen", self._frozen.state())

    def restore(self, state: State) -> None:
        super().restore(part("network", state))
        self._frozen.restore(part("frozen", state))

    def portable(self) -> Portable:
        return Portable(self._frozen.portable().kernel, super().portable().network)

    def _untrained(self) -> Network:
        network = super()._untrained()
        for weights in network.output.parameters():
            weights.data.zero_()
        return network


def corrected(probabilities: Floats, correction: Floats) -> Floats:
    return expit(_log_odds(probabilities) + correction)


def _log_odds(probabilities: Floats) -> Floats:
    return logit(np.clip(probabilities, 1e-9, 1 - 1e-6))
