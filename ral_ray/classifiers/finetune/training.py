"""The loop over epochs, with early stopping. It can go on from a snapshot that was taken between two."""

import copy
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import distributed

from ral_ray.classifiers.base import Training
from ral_ray.classifiers.finetune.heads import Network
from ral_ray.classifiers.finetune.optimiser import Examples, Optimiser
from ral_ray.classifiers.finetune.vocabulary import training_only
from ral_ray.classifiers.snapshots import Snapshots
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.errors import UserError
from ral_ray.features.batches import training_batches
from ral_ray.features.hardware import device, load_weights, seeded, weights_of
from ral_ray.util.arrays import State, part, prefixed

SECONDS_BETWEEN_SNAPSHOTS = 300


@dataclass
class _Progress:
    best_weights: dict[str, torch.Tensor]
    best_loss: float
    best_epoch: int = -1
    steps: int = 0
    epoch_losses: list[float] = field(default_factory=list)

    def is_over(self, settings: ClassifierConfig) -> bool:
        epochs = len(self.epoch_losses)
        return epochs == settings.epochs or epochs - self.best_epoch > settings.patience

    def state(self) -> State:
        numbers = {name: np.array(value) for name, value in vars(self).items() if name != "best_weights"}
        best = {name: weights.cpu().numpy() for name, weights in self.best_weights.items()}
        return prefixed("numbers", numbers) | prefixed("best", best)

    @classmethod
    def of(cls, state: State) -> Self:
        best = {name: torch.tensor(weights) for name, weights in part("best", state).items()}
        return cls(best, **{name: value.tolist() for name, value in part("numbers", state).items()})


def train(
    network: Network,
    examples: Examples,
    held_out_loss: Callable[[], float],
    settings: ClassifierConfig,
    rng: np.random.Generator,
    may_stay: bool,
    snapshots: Snapshots | None,
) -> Training:
    """Keeps the epoch with the least held-out loss, or if it `may_stay`, the weights that it began with."""
    with (
        seeded(rng),
        training_only(examples.tokens.ids, network.encoder),
        Optimiser(network, settings) as optimiser,
    ):
        if saved := snapshots and snapshots.load():
            progress = _Progress.of(saved)
            if not progress.is_over(settings):
                _restore_midway(saved, network, optimiser, rng)
        else:
            progress = _Progress(_copied(network), held_out_loss() if may_stay else math.inf)
        if distributed.is_initialized() and distributed.get_rank():
            snapshots = None  # the first process writes for all
        saved_at = time.monotonic()
        while not progress.is_over(settings):
            network.train()
            batches = training_batches(examples.tokens.lengths, settings.batch_size, rng)
            losses = [optimiser.step(examples, batch) * len(batch) for batch in batches]
            if (loss := held_out_loss()) < progress.best_loss:
                progress.best_weights, progress.best_loss = _copied(network), loss
                progress.best_epoch = len(progress.epoch_losses)
            progress.steps += len(batches)
            progress.epoch_losses.append(torch.stack(losses).sum().item() / len(examples.tokens))
            if snapshots and progress.is_over(settings):
                snapshots.save(progress.state())
            elif snapshots and time.monotonic() - saved_at >= SECONDS_BETWEEN_SNAPSHOTS:
                snapshots.save(progress.state() | _midway(network, optimiser, rng))
                saved_at = time.monotonic()
        network.load_state_dict(progress.best_weights)
    if progress.best_loss == math.inf:
        raise UserError("fine-tuning diverged; lower classifier.learning_rate")
    return Training(progress.steps, progress.epoch_losses)


def _copied(network: Network) -> dict[str, torch.Tensor]:
    return copy.deepcopy(network.state_dict())


def _midway(network: Network, optimiser: Optimiser, rng: np.random.Generator) -> State:
    generators = {
        "batches": np.frombuffer(json.dumps(rng.bit_generator.state).encode(), np.uint8),
        f"dropout/{device().type}": _dropout_generator().get_state().numpy(),
    }
    return generators | prefixed("network", weights_of(network)) | optimiser.state()


def _restore_midway(state: State, network: Network, optimiser: Optimiser, rng: np.random.Generator) -> None:
    rng.bit_generator.state = json.loads(state["batches"].tobytes())
    if (dropout := state.get(f"dropout/{device().type}")) is not None:  # a run may resume on another device
        _dropout_generator().set_state(torch.tensor(dropout))
    load_weights(network, part("network", state))
    optimiser.restore(state)


def _dropout_generator() -> torch.Generator:
    on_gpu = device().type == "cuda"
    return torch.cuda.default_generators[torch.cuda.current_device()] if on_gpu else torch.default_generator
