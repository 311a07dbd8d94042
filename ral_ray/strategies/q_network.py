"""A small network with its optimiser, and what a checkpoint keeps of them."""

import torch
from torch import nn

from ral_ray.features.adam import Adam
from ral_ray.features.hardware import load_weights, seeded, weights_of
from ral_ray.strategies.agent import NetworkSettings
from ral_ray.util.arrays import State, part, prefixed
from ral_ray.util.streams import stream


class QNetwork(nn.Sequential):
    def __init__(self, settings: NetworkSettings, inputs: int, outputs: int, seed: int) -> None:
        with seeded(stream(seed, "q-network")):
            hidden = settings.hidden_size
            super().__init__(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
        self._adam = Adam(self.parameters(), settings.learning_rate)

    def descend(self, loss: torch.Tensor) -> float:
        self._adam.descend(loss)
        return loss.item()

    def policy(self) -> State:
        return prefixed("online", weights_of(self))

    def load_policy(self, policy: State) -> None:
        load_weights(self, part("online", policy))

    def state(self) -> State:
        return self.policy() | self._adam.state()

    def restore(self, state: State) -> None:
        self.load_policy(state)
        self._adam.restore(state)
