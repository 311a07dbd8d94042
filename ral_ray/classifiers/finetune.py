"""Fine-tunes a whole encoder as the papers do: early stopping and the best epoch's weights."""

import copy
import math
from collections.abc import Callable

import numpy as np
import torch
from scipy.special import expit

from ral_ray.arrays import Floats, Labels, Rows, State
from ral_ray.classifiers.base import Classifier, Training
from ral_ray.classifiers.heads import Network
from ral_ray.classifiers.metrics import cross_entropy
from ral_ray.classifiers.optimiser import Optimiser, own_share, sum_over_processes
from ral_ray.classifiers.vocabulary import training_only
from ral_ray.corpus.corpus import SplitName
from ral_ray.encoding.batches import TokenMatrix, map_batches, training_batches
from ral_ray.encoding.features import Tokens
from ral_ray.encoding.hardware import autocast, device, load_weights, seeded, weights_of
from ral_ray.encoding.models import load_encoder, padding_id
from ral_ray.errors import UserError
from ral_ray.pool.texts import Context
from ral_ray.streams import stream


class FineTuned(Classifier):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._settings = context.settings.classifier
        self._network = self._untrained().to(device())

    def fit(self, rows: Rows, labels: Labels, validation: Labels, rng: np.random.Generator) -> Training:
        if not self._settings.carry_over:
            self._network.load_state_dict(self._untrained().state_dict())
        tokens = self._tokens("pool", rows)
        with seeded(rng), training_only(tokens.ids, self._network.encoder):
            return self._train(tokens, labels, validation, rng)

    def predict(self, split: SplitName, rows: Rows) -> Floats:
        return expit(self._infer(split, rows, self._network))

    def represent(self, rows: Rows) -> Floats:
        return self._infer("pool", rows, self._network.represent)

    def state(self) -> State:
        return weights_of(self._network)

    def restore(self, state: State) -> None:
        load_weights(self._network, state)

    def _train(
        self, tokens: TokenMatrix, labels: Labels, validation: Labels, rng: np.random.Generator
    ) -> Training:
        optimiser = Optimiser(self._network, self._settings)
        steps, epoch_losses = 0, []
        best_loss, best_epoch, best_weights = math.inf, -1, None
        for epoch in range(self._settings.epochs):
            self._network.train()
            batches = training_batches(tokens.lengths, self._settings.batch_size, rng)
            losses = [optimiser.step(tokens, labels, batch) * len(batch) for batch in batches]
            steps += len(batches)
            epoch_losses.append(torch.stack(losses).sum().item() / len(tokens))
            if (loss := self._validation_loss(validation)) < best_loss:
                best_loss, best_epoch, best_weights = loss, epoch, copy.deepcopy(self._network.state_dict())
            elif epoch - best_epoch >= self._settings.patience:
                break
        if best_weights is None:
            raise UserError("fine-tuning diverged; lower classifier.learning_rate")
        self._network.load_state_dict(best_weights)
        return Training(steps, epoch_losses)

    def _untrained(self) -> Network:
        encoder = copy.deepcopy(load_encoder(self._settings.model, torch.float32))
        with seeded(stream(self.context.seed, "head")):
            return Network(encoder, self._settings.head, len(self.context.texts.label_keys))

    def _validation_loss(self, gold: Labels) -> float:
        rows = own_share(np.arange(len(gold)))
        loss = cross_entropy(gold[rows], self.predict("validation", rows)) if len(rows) else 0.0
        share = torch.tensor(loss * len(rows) / len(gold), dtype=torch.float64, device=device())
        sum_over_processes([share])
        return share.item()

    def _tokens(self, split: SplitName, rows: Rows) -> TokenMatrix:
        table = self.context.texts.features(
            Tokens(self._settings.model, self._settings.max_length), split, rows
        )
        return TokenMatrix.of(table["ids"], padding_id(self._settings.model))

    def _infer(
        self, split: SplitName, rows: Rows, forward: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    ) -> Floats:
        self._network.eval()
        with autocast(self._settings.precision):
            return map_batches(self._tokens(split, rows), forward)
