"""A small network with its optimiser, and what a checkpoint keeps of them."""

import torch
from torch import nn

from ral_ray.features.hardware import load_weights, seeded, weights_of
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
        state = self.policy()
        for index, moments in self._adam.state_dict()["state"].items():
            state |= prefixed(
                f"adam/{index}", {name: moment.numpy().copy() for name, moment in moments.items()}
            )
        return state

    def restore(self, state: State) -> None:
        self.load_policy(state)
        adam = self._adam.state_dict()
        for key, moment in part("adam", state).items():
            index, name = key.split("/")
            adam["state"].setdefault(int(index), {})[name] = torch.tensor(moment)
        self._adam.load_state_dict(adam)
