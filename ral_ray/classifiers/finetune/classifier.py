"""Fine-tunes a whole encoder, with early stopping, by one of two recipes.

`paper` trains a new head, as the papers do. In `residual` the network learns to correct the log-odds of the
kernel classifier. It starts by correcting nothing, so it is as good as that classifier from the first round.
"""

import copy
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit, logit

from ral_ray.classifiers import VERSIONS
from ral_ray.classifiers.base import Estimator, FittedModel, Training
from ral_ray.classifiers.finetune.heads import Convolutions, FirstToken, LastToken, MeanOfTokens, Network
from ral_ray.classifiers.finetune.optimiser import Examples, own_share, sum_over_processes
from ral_ray.classifiers.finetune.training import train
from ral_ray.classifiers.kernel.classifier import KernelClassifier, KernelModel
from ral_ray.classifiers.metrics import cross_entropy
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.corpus.corpus import SplitName
from ral_ray.errors import UserError
from ral_ray.features.batches import TokenMatrix, map_batches
from ral_ray.features.encoders import Tokens
from ral_ray.features.hardware import autocast, device, load_weights, seeded, weights_of
from ral_ray.features.models import is_causal, load_encoder, padding_id
from ral_ray.features.texts import Context, Texts
from ral_ray.util.arrays import Floats, Labels, Rows, State, part, prefixed
from ral_ray.util.streams import stream

HELD_BACK = 6  # `residual` stops on every sixth labelled text, so it needs no validation set
MUTED = -1e4  # added to the logit of an unknown answer, which then has no loss and no gradient


@dataclass(frozen=True)
class NetworkModel(FittedModel):
    settings: ClassifierConfig
    network: Network
    base: KernelModel | None  # whose log-odds the network corrects

    @classmethod
    def load(
        cls, settings: ClassifierConfig, weights: State, label_count: int, base: KernelModel | None
    ) -> Self:
        load_weights(network := _untrained(settings, label_count, seed=0), weights)
        return cls(settings, network.eval(), base)

    def predict(self, texts: Texts, split: SplitName, rows: Rows) -> Floats:
        logits = _infer(_tokens(self.settings, texts, split, rows), self.network, self.settings)
        return expit(_log_odds(self.base.predict(texts, split, rows)) + logits if self.base else logits)

    def represent(self, texts: Texts, rows: Rows) -> Floats:
        return _infer(_tokens(self.settings, texts, "pool", rows), self.network.represent, self.settings)

    def sample(self, texts: Texts, rows: Rows, count: int, rng: np.random.Generator) -> Floats:
        """Monte Carlo dropout."""
        tokens, network = _tokens(self.settings, texts, "pool", rows), copy.deepcopy(self.network).train()
        with seeded(rng):
            logits = np.stack([_infer(tokens, network, self.settings) for _ in range(count)])
        return expit(_log_odds(self.base.sample(texts, rows, count, rng)) + logits if self.base else logits)

    def state(self) -> State:
        weights = weights_of(self.network)
        return prefixed("network", weights) | prefixed("frozen", self.base.state()) if self.base else weights

    def arrays(self) -> State:
        return prefixed("network", weights_of(self.network)) | (self.base.arrays() if self.base else {})


class FineTuner(Estimator):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._settings, self._label_count = context.settings.classifier, len(context.texts.label_keys)
        self._kernel = KernelClassifier(context) if self._settings.recipe == "residual" else None

    def fit(
        self,
        rows: Rows,
        labels: Labels,
        validation: Labels,
        rng: np.random.Generator,
        previous: Any,
        known: Labels | None = None,
    ) -> tuple[NetworkModel, Training]:
        settings, base = self._settings, None
        first = previous is None and len(rows) <= self.context.settings.initial_size
        if previous and settings.carry_over:
            network = copy.deepcopy(previous.network)
        else:
            network = _untrained(settings, self._label_count, self.context.seed)
        muted = np.zeros((len(rows), 1), np.float32) if known is None else np.float32(MUTED) * ~known
        if self._kernel:
            base, training = self._kernel.fit(rows, labels, validation, rng, None, known)
            assert training.left_out is not None
            held_back = np.arange(len(rows)) % HELD_BACK == HELD_BACK - 1
            offsets = _log_odds(training.left_out) + muted
            if held_back.any():
                examples, checks = (
                    self._examples("pool", rows[chosen], labels[chosen], offsets[chosen])
                    for chosen in (~held_back, held_back)
                )
                training = replace(
                    self._train(network, examples, checks, rng, first), left_out=training.left_out
                )
        elif len(validation):
            checks = self._examples("validation", np.arange(len(validation)), validation)
            training = self._train(network, self._examples("pool", rows, labels, muted), checks, rng, first)
        else:
            raise UserError("data.max_validation: the paper's recipe needs validation texts to stop on")
        return NetworkModel(settings, network.eval(), base), training

    def restore(self, state: State) -> NetworkModel:
        base = self._kernel.restore(part("frozen", state)) if self._kernel else None
        return NetworkModel.load(
            self._settings, part("network", state) if base else state, self._label_count, base
        )

    def _train(
        self, network: Network, examples: Examples, checks: Examples, rng: np.random.Generator, first: bool
    ) -> Training:
        """Only a first fit has snapshots: other trials make the same one, or it is a ceiling's and long."""
        snapshots = None
        if first and self.snapshots:
            about = [self._settings.model_dump(), VERSIONS, self.context.seed, rng.bit_generator.state]
            arrays = [(each.tokens.ids, each.labels, each.offsets) for each in (examples, checks)]
            snapshots = self.snapshots.of(json.dumps(about), *arrays[0], *arrays[1])
        loss = partial(self._loss, network, checks)
        return train(network, examples, loss, self._settings, rng, bool(self._kernel), snapshots)

    def _loss(self, network: Network, checks: Examples) -> float:
        rows, loss = own_share(np.arange(len(checks.labels))), 0.0
        if len(rows):
            logits = checks.offsets[rows] + _infer(checks.tokens[rows], network.eval(), self._settings)
            loss = cross_entropy(checks.labels[rows], expit(logits)) * len(rows) / len(checks.labels)
        share = torch.tensor(loss, dtype=torch.float64, device=device())
        sum_over_processes([share])
        return share.item()

    def _examples(
        self, split: SplitName, rows: Rows, labels: Labels, offsets: Floats | None = None
    ) -> Examples:
        tokens = _tokens(self._settings, self.context.texts, split, rows)
        return Examples(tokens, labels, np.zeros((len(rows), 1), np.float32) if offsets is None else offsets)


def _untrained(settings: ClassifierConfig, label_count: int, seed: int) -> Network:
    encoder, corrects = (
        copy.deepcopy(load_encoder(settings.source, torch.float32)),
        settings.recipe == "residual",
    )
    pooling = Convolutions if settings.head == "cnn" else MeanOfTokens if corrects else FirstToken
    if pooling is FirstToken and settings.head_token == "auto" and is_causal(encoder):
        pooling = LastToken
    with seeded(stream(seed, "head")):
        network = Network(encoder, pooling(encoder.config.hidden_size), label_count)
    if corrects:
        for weights in network.output.parameters():
            weights.data.zero_()
    return network.to(device())


def _tokens(settings: ClassifierConfig, texts: Texts, split: SplitName, rows: Rows) -> TokenMatrix:
    table = texts.features(Tokens(settings.source, settings.max_length), split, rows)
    return TokenMatrix.of(table["ids"], padding_id(settings.source))


def _infer(tokens: TokenMatrix, forward: Callable[..., torch.Tensor], settings: ClassifierConfig) -> Floats:
    with autocast(settings.precision):
        return map_batches(tokens, forward)


def _log_odds(probabilities: Floats) -> Floats:
    return logit(np.clip(probabilities, 1e-9, 1 - 1e-6))
