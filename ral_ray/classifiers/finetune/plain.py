"""Fine-tunes a whole encoder as the papers do: early stopping and the best epoch's weights."""

import copy
import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from scipy.special import expit

from ral_ray.classifiers.base import Classifier, Portable, Training
from ral_ray.classifiers.finetune.heads import Convolutions, FirstToken, Network, Pooling
from ral_ray.classifiers.finetune.optimiser import Examples, Optimiser, own_share, sum_over_processes
from ral_ray.classifiers.finetune.vocabulary import training_only
from ral_ray.classifiers.metrics import cross_entropy
from ral_ray.corpus.corpus import SplitName
from ral_ray.errors import UserError
from ral_ray.features.batches import TokenMatrix, map_batches, training_batches
from ral_ray.features.encoders import Tokens
from ral_ray.features.hardware import autocast, device, load_weights, seeded, weights_of
from ral_ray.features.models import load_encoder, padding_id
from ral_ray.features.texts import Context
from ral_ray.util.arrays import Floats, Labels, Rows, State
from ral_ray.util.streams import stream


def infer(tokens: TokenMatrix, forward: Callable[..., torch.Tensor], precision: str) -> Floats:
    with autocast(precision):
        return map_batches(tokens, forward)


class FineTuned(Classifier):
    poolings: ClassVar[dict[str, type[Pooling]]] = {"linear": FirstToken, "cnn": Convolutions}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._settings = context.settings.classifier
        self._network = self._untrained().to(device())

    def fit(self, rows: Rows, labels: Labels, validation: Labels, rng: np.random.Generator) -> Training:
        if not len(validation):
            raise UserError("data.max_validation: the paper's recipe needs validation texts to stop on")
        checks = self._examples("validation", np.arange(len(validation)), validation)
        return self._train(self._examples("pool", rows, labels), checks, rng)

    def predict(self, split: SplitName, rows: Rows) -> Floats:
        return expit(self._infer(self._tokens(split, rows), self._network))

    def represent(self, rows: Rows) -> Floats:
        return self._infer(self._tokens("pool", rows), self._network.represent)

    def state(self) -> State:
        return weights_of(self._network)

    def restore(self, state: State) -> None:
        load_weights(self._network, state)

    def portable(self) -> Portable:
        return Portable(network=weights_of(self._network))

    @classmethod
    def new_network(cls, model: str, head: str, label_count: int, seed: int) -> Network:
        encoder = copy.deepcopy(load_encoder(model, torch.float32))
        with seeded(stream(seed, "head")):
            return Network(encoder, cls.poolings[head](encoder.config.hidden_size), label_count)

    def _train(
        self, examples: Examples, checks: Examples, rng: np.random.Generator, may_stay: bool = False
    ) -> Training:
        """Keeps the epoch with the least loss on `checks` or, if it may, the weights that it began with."""
        if not self._settings.carry_over:
            self._network.load_state_dict(self._untrained().state_dict())
        with (
            seeded(rng),
            training_only(examples.tokens.ids, self._network.encoder),
            Optimiser(self._network, self._settings) as optimiser,
        ):
            steps, epoch_losses = 0, []
            best_loss, best_epoch = self._loss(checks) if may_stay else math.inf, -1
            best_weights = copy.deepcopy(self._network.state_dict())
            for epoch in range(self._settings.epochs):
                self._network.train()
                batches = training_batches(examples.tokens.lengths, self._settings.batch_size, rng)
                losses = [optimiser.step(examples, batch) * len(batch) for batch in batches]
                steps += len(batches)
                epoch_losses.append(torch.stack(losses).sum().item() / len(examples.tokens))
                if (loss := self._loss(checks)) < best_loss:
                    best_loss, best_epoch = loss, epoch
                    best_weights = copy.deepcopy(self._network.state_dict())
                elif epoch - best_epoch >= self._settings.patience:
                    break
            self._network.load_state_dict(best_weights)
        if best_loss == math.inf:
            raise UserError("fine-tuning diverged; lower classifier.learning_rate")
        return Training(steps, epoch_losses)

    def _untrained(self) -> Network:
        settings, label_count = self._settings, len(self.context.texts.label_keys)
        return self.new_network(settings.model, settings.head, label_count, self.context.seed)

    def _loss(self, checks: Examples) -> float:
        rows, loss = own_share(np.arange(len(checks.labels))), 0.0
        if len(rows):
            logits = checks.offsets[rows] + self._infer(checks.tokens[rows], self._network)
            loss = cross_entropy(checks.labels[rows], expit(logits)) * len(rows) / len(checks.labels)
        share = torch.tensor(loss, dtype=torch.float64, device=device())
        sum_over_processes([share])
        return share.item()

    def _examples(self, split: SplitName, rows: Rows, labels: Labels) -> Examples:
        return Examples(self._tokens(split, rows), labels, np.zeros((len(rows), 1), np.float32))

    def _tokens(self, split: SplitName, rows: Rows) -> TokenMatrix:
        table = self.context.texts.features(
            Tokens(self._settings.model, self._settings.max_length), split, rows
        )
        return TokenMatrix.of(table["ids"], padding_id(self._settings.model))

    def _infer(self, tokens: TokenMatrix, forward: Callable[..., torch.Tensor]) -> Floats:
        self._network.eval()
        return infer(tokens, forward, self._settings.precision)
