"""The replay memory: steps in the order taken, so that a step's successor is the next row."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ral_ray.util.arrays import Floats, Rows, State


@dataclass
class Replay:
    states: Floats
    actions: NDArray[Any]
    rewards: Floats  # steps past its end still wait for their reward
    terminal: NDArray[np.bool_]

    @classmethod
    def empty(cls, width: int) -> "Replay":
        return cls(np.empty((0, width), np.float32), np.empty(0, np.int64), np.empty(0), np.empty(0, bool))

    def add_steps(self, states: Floats, actions: NDArray[Any]) -> None:
        self.states = np.concatenate([self.states, states])
        self.actions = np.concatenate([self.actions, actions])

    def add_reward(self, reward: float, ends_episode: bool, capacity: int) -> int:
        """Splits the reward evenly over the steps that wait for one, and says how many those were."""
        waiting = len(self.actions) - len(self.rewards)
        self.rewards = np.concatenate([self.rewards, np.full(waiting, reward / waiting)])[-capacity:]
        self.terminal = np.concatenate([self.terminal, [False] * (waiting - 1) + [ends_episode]])[-capacity:]
        self.states, self.actions = self.states[-capacity:], self.actions[-capacity:]
        return waiting

    @property
    def complete(self) -> int:
        """How many steps can be learned from. The newest has no successor yet, unless it needs none."""
        return len(self.rewards) - (not self.terminal[-1])

    def successors(self, steps: Rows) -> Floats:
        return self.states[np.minimum(steps + 1, len(self.states) - 1)]

    def state(self) -> State:
        return asdict(self)
