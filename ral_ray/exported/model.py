"""Loads an exported model, and labels texts with it. Needs neither Ray nor MLflow."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ral_ray.classifiers.kernel.classifier import KernelModel
from ral_ray.classifiers.metrics import given_labels
from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.errors import UserError
from ral_ray.exported.format import DESCRIPTION, FORMAT, WEIGHTS, Description
from ral_ray.features.shards import SHARD_SIZE
from ral_ray.features.texts import Texts
from ral_ray.util.arrays import Floats, Labels, part, unpack


@dataclass(frozen=True)
class Prediction:
    labels: list[str]  # the likeliest first
    scores: dict[str, float]  # of every label; empty for a blank text


class Model:
    def __init__(self, folder: str | Path) -> None:
        folder = Path(folder)
        if not (folder / DESCRIPTION).is_file():
            raise UserError(f"{folder} is no exported model; `ral-ray campaign export` writes one")
        try:
            stored = json.loads((folder / DESCRIPTION).read_bytes())
            if stored["format"] > FORMAT:
                raise UserError(f"{folder} was written by a newer ral-ray")
            self.description = about = Description.read(stored)
            self._model = _load(about, folder)
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise UserError(f"{folder} is damaged or incomplete; export the model again") from error
        self.labels, self.thresholds = [label.key for label in about.labels], self._model.thresholds

    def predict(self, texts: Iterable[str]) -> list[Prediction]:
        if isinstance(texts, str):
            raise TypeError("expected a list of texts, not one text")
        texts = [text.strip() for text in texts]
        scores = iter(self.scores([text for text in texts if text]))
        return [self._prediction(next(scores)) if text else Prediction([], {}) for text in texts]

    def scores(self, texts: list[str]) -> Floats:
        """Probabilities, texts x `labels`."""
        texts = [text.encode(errors="replace").decode() for text in texts]
        shards = [
            self._scores(texts[start : start + SHARD_SIZE]) for start in range(0, len(texts), SHARD_SIZE)
        ]
        return np.concatenate([np.empty((0, len(self.labels)), np.float32), *shards], dtype=np.float32)

    def decide(self, scores: Floats) -> Labels:
        """Which labels these `scores` give."""
        return replace(self._model, thresholds=self.thresholds).decide(scores)

    def _prediction(self, scores: Floats) -> Prediction:
        given = given_labels(self.labels, scores, self.decide(scores))
        return Prediction(given, dict(zip(self.labels, scores.tolist(), strict=True)))

    def _scores(self, texts: list[str]) -> Floats:
        return self._model.probabilities(Texts.new(texts), "test", np.arange(len(texts)))


def _load(about: Description, folder: Path) -> TrainedModel:
    for own in (about, *about.more_models):
        (folder / own.encoder / "config.json").stat()  # a missing folder would pass for a name on the hub
    settings, arrays = about.settings(folder), load_file(folder / WEIGHTS)
    thresholds = np.array([label.threshold for label in about.labels], np.float32)
    kernel = (
        None if about.kind == "paper" else unpack(KernelModel, part("kernel", arrays), settings, about.kernel)
    )
    if about.kind == "frozen" and kernel:
        return TrainedModel(settings, kernel, thresholds)
    from ral_ray.classifiers.finetune.classifier import NetworkModel

    return TrainedModel(
        settings, NetworkModel.load(settings, part("network", arrays), len(thresholds), kernel), thresholds
    )
