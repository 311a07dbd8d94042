"""A small network with its optimiser, and what a checkpoint keeps of them."""

import torch
from torch import nn

from ral_ray.features.hardware import load_moments, load_weights, moments_of, seeded, weights_of
from ral_ray.strategies.agent import NetworkSettings
from ral_ray.util.arrays import State, part, prefixed
from ral_ray.util.streams import stream


class QNetwork(nn.Sequential):
    def __init__(self, settings: NetworkSettings, inputs: int, outputs: int, seed: int) -> None:
        with seeded(stream(seed, "q-network")):
            hidden = settings.hidden_size
            super().__init__(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
        self._adam = torch.optim.Adam(self.parameters(), settings.learning_rate, fused=True)

    def descend(self, loss: torch.Tensor) -> float:
        self._adam.zero_grad()
        loss.backward()
        self._adam.step()
        return loss.item()

    def policy(self) -> State:
        return prefixed("online", weights_of(self))

    def load_policy(self, policy: State) -> None:
        load_weights(self, part("online", policy))

    def state(self) -> State:
        return self.policy() | moments_of(self._adam)

    def restore(self, state: State) -> None:
        self.load_policy(state)
        load_moments(self._adam, state)
