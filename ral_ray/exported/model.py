"""Loads an exported model, and labels texts with it. Needs neither Ray nor MLflow."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ral_ray.classifiers.kernel.classifier import FittedKernel
from ral_ray.classifiers.metrics import given_labels
from ral_ray.errors import UserError
from ral_ray.exported.format import DESCRIPTION, FORMAT, WEIGHTS, Description, unpack
from ral_ray.features.encoders import Embeddings, Tokens
from ral_ray.features.shards import SHARD_SIZE
from ral_ray.features.terms import TermCounts
from ral_ray.util.arrays import Floats, part

if TYPE_CHECKING:
    from ral_ray.classifiers.finetune.heads import Network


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
            self.description = about = Description.model_validate(stored)
            weights = load_file(folder / WEIGHTS)
            self._kernel = None if about.kind == "paper" else unpack(FittedKernel, part("kernel", weights))
            # A missing folder would pass for a name on the hub.
            (folder / about.encoder / "config.json").stat()
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise UserError(f"{folder} is damaged or incomplete; export the model again") from error
        self._encoder, self._weights = str(folder.resolve() / about.encoder), part("network", weights)
        self.labels = [label.key for label in about.labels]
        self.thresholds: Floats = np.array([label.threshold for label in about.labels], np.float32)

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

    def _prediction(self, scores: Floats) -> Prediction:
        given = given_labels(self.labels, scores, self.thresholds)
        return Prediction(given, dict(zip(self.labels, scores.tolist(), strict=True)))

    def _scores(self, texts: list[str]) -> Floats:
        about, frozen = self.description, None
        if self._kernel:
            embeddings = Embeddings(self._encoder, about.max_length, about.precision).compute(texts)
            frozen = self._kernel(embeddings, TermCounts().compute(texts))
            if about.kind == "frozen":
                return frozen
        from scipy.special import expit

        from ral_ray.classifiers.finetune.plain import infer
        from ral_ray.classifiers.finetune.residual import corrected
        from ral_ray.features.batches import TokenMatrix
        from ral_ray.features.models import padding_id

        ids = Tokens(self._encoder, about.max_length).compute(texts)["ids"]
        logits = infer(TokenMatrix.of(ids, padding_id(self._encoder)), self._network, about.precision)
        return expit(logits) if frozen is None else corrected(frozen, logits)

    @cached_property
    def _network(self) -> "Network":
        from ral_ray.classifiers.finetune.plain import FineTuned
        from ral_ray.classifiers.finetune.residual import Residual
        from ral_ray.features.hardware import device, load_weights

        recipe = Residual if self._kernel else FineTuned
        network = recipe.new_network(self._encoder, self.description.head, len(self.labels), seed=0)
        load_weights(network, self._weights)
        return network.to(device()).eval()
