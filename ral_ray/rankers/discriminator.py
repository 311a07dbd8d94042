"""The small network with which DAL tells labelled texts from unlabelled ones."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ral_ray.classifiers.trainer import in_chunks
from ral_ray.features.adam import Adam
from ral_ray.features.hardware import device, one_thread, seeded
from ral_ray.util.arrays import Floats, Rows

UNLABELLED_PER_LABELLED = 10
TARGET_ACCURACY = 0.98
HIDDEN_SIZE = 64
TEXTS_PER_CLASS = 128  # in each batch, which is what balances the classes
STEPS_BETWEEN_CHECKS = 25
LEARNING_RATE = 3e-3


def log_odds(
    vectors: Floats, labelled: Rows, candidates: Rows, max_steps: int, rng: np.random.Generator
) -> Floats:
    """Of being unlabelled. They rank as probabilities do, without the ties of rounding to 1."""

    def tensor(rows: Rows) -> torch.Tensor:
        return torch.from_numpy(vectors[rows]).float().to(device())

    sample = rng.choice(
        candidates, min(len(candidates), UNLABELLED_PER_LABELLED * len(labelled)), replace=False
    )
    with one_thread(), seeded(rng):
        network = discriminator(tensor(labelled), tensor(sample), max_steps)
        with torch.no_grad():
            return torch.cat([network(tensor(rows)) for rows in in_chunks(candidates)]).cpu().numpy()


def discriminator(labelled: torch.Tensor, unlabelled: torch.Tensor, max_steps: int) -> nn.Module:
    """A network whose output is positive for unlabelled texts."""
    width = labelled.shape[1]
    network = nn.Sequential(
        nn.Linear(width, HIDDEN_SIZE), nn.ReLU(), nn.Linear(HIDDEN_SIZE, 1), nn.Flatten(0)
    )
    network.to(device())
    # Standardised inputs let one learning rate suit any encoder.
    mean = unlabelled.mean(0)
    spread = (unlabelled - mean).square().mean().sqrt() + 1e-6
    classes = [(vectors - mean) / spread for vectors in (labelled, unlabelled)]
    targets = torch.arange(2.0, device=device()).repeat_interleave(TEXTS_PER_CLASS)
    adam = Adam(network.parameters(), LEARNING_RATE)
    for step in range(1, max_steps + 1):
        batch = torch.cat([vectors[torch.randint(len(vectors), (TEXTS_PER_CLASS,))] for vectors in classes])
        adam.descend(functional.binary_cross_entropy_with_logits(network(batch), targets))
        if step % STEPS_BETWEEN_CHECKS == 0 and _balanced_accuracy(network, *classes) >= TARGET_ACCURACY:
            break
    network.register_forward_pre_hook(lambda _, inputs: (inputs[0] - mean) / spread)
    return network


@torch.no_grad()
def _balanced_accuracy(network: nn.Module, labelled: torch.Tensor, unlabelled: torch.Tensor) -> float:
    return float((network(labelled) < 0).float().mean() + (network(unlabelled) > 0).float().mean()) / 2
