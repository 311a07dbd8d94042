"""Deep Q-learning over two actions: skip a text (0) or have it labelled (1)."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ral_ray.features.hardware import one_thread
from ral_ray.strategies.q_network import QNetwork
from ral_ray.strategies.ral.state import BUDGET_COLUMN, DqnSettings
from ral_ray.util.arrays import Floats, Rows, State, part, prefixed


@dataclass
class Replay:
    """The replay memory: steps in the order taken, so that a step's successor is the next row."""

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


class Dqn:
    def __init__(self, settings: DqnSettings, width: int, seed: int) -> None:
        self._settings = settings
        self._online, self._target = (QNetwork(settings, width, 2, seed) for _ in range(2))
        self._replay = Replay.empty(width)
        self._steps = self._updates = 0

    @property
    def epsilon(self) -> float:
        if (settings := self._settings).greedy:
            return 0.0
        return float(
            np.interp(
                self._steps, [0, settings.epsilon_steps], [settings.epsilon_start, settings.epsilon_end]
            )
        )

    @torch.no_grad()
    def q_values(self, states: Floats) -> Floats:
        return self._online(torch.tensor(states)).numpy()

    def act(
        self, states: Floats, budget_left: int, budget: int, most: int, rng: np.random.Generator
    ) -> NDArray[Any]:
        """Steps through the states until they end or `most` are accepted. True for each one accepted."""
        states = states.copy()
        actions: list[int] = []
        with one_thread():
            for state, (chance, coin) in zip(states, rng.random((len(states), 2)), strict=True):
                state[BUDGET_COLUMN] = (budget_left - sum(actions)) / budget
                actions.append(int(coin < 0.5 if chance < self.epsilon else self.q_values(state).argmax()))
                self._steps += 1
                if sum(actions) == most:
                    break
        if not self._settings.greedy:
            self._replay.add_steps(states[: len(actions)], np.array(actions))
        return np.array(actions, bool)

    def advantages(self, states: Floats, budget_left: int, budget: int) -> Floats:
        """What accepting each text is worth, over skipping it."""
        states = states.copy()
        states[:, BUDGET_COLUMN] = budget_left / budget
        with one_thread():
            return np.diff(self.q_values(states))[:, 0]

    def learn(self, reward: float, ends_episode: bool, rng: np.random.Generator) -> dict[str, float]:
        """Rewards the steps since the last call, and takes a gradient step for each. Returns diagnostics."""
        if self._settings.greedy:
            return {"epsilon": self.epsilon}
        steps = self._replay.add_reward(reward, ends_episode, self._settings.memory)
        with one_thread():
            diagnostics = {"epsilon": self.epsilon}
            if self._settings.learn and self._replay.complete:
                batches = rng.integers(self._replay.complete, size=(steps, self._settings.batch_size))
                diagnostics["td_loss"] = float(np.mean([self._update(batch) for batch in batches]))
            q_skip, q_accept = self.q_values(self._replay.states[-steps:]).mean(0).tolist()
        return diagnostics | {"q_skip": q_skip, "q_accept": q_accept}

    def policy(self) -> State:
        """What another run starts from: the weights, and how far exploration has come."""
        return {"steps": np.array(self._steps), **self._online.policy()}

    def load_policy(self, policy: State) -> None:
        self._steps = int(policy["steps"])
        for network in (self._online, self._target):
            network.load_policy(policy)

    def state(self) -> State:
        state = {"steps": np.array(self._steps), "updates": np.array(self._updates), **self._online.state()}
        return state | prefixed("target", self._target.policy()) | prefixed("replay", self._replay.state())

    def restore(self, state: State) -> None:
        self._steps, self._updates = int(state["steps"]), int(state["updates"])
        self._online.restore(state)
        self._target.load_policy(part("target", state))
        self._replay = Replay(**part("replay", state))

    def _update(self, steps: Rows) -> float:
        replay = self._replay
        with torch.no_grad():
            future = self._target(torch.from_numpy(replay.successors(steps))).amax(1)
            future[torch.from_numpy(replay.terminal[steps])] = 0
            target = torch.from_numpy(replay.rewards[steps]).float() + self._settings.gamma * future
        values = self._online(torch.from_numpy(replay.states[steps]))
        loss = functional.huber_loss(
            values[torch.arange(len(steps)), torch.from_numpy(replay.actions[steps])], target
        )
        td_loss = self._online.descend(loss)
        self._updates += 1
        if self._updates % self._settings.target_update == 0:
            self._target.load_state_dict(self._online.state_dict())
        return td_loss
