"""Deep Q-learning over two actions: skip a text (0) or buy its labels (1)."""

import copy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from ral_ray.agent.replay import Replay
from ral_ray.agent.state import BUDGET_COLUMN
from ral_ray.arrays import Floats, Rows, State, part, prefixed
from ral_ray.config import AgentConfig
from ral_ray.encoding.hardware import load_weights, one_thread, seeded, weights_of
from ral_ray.streams import stream


class Dqn:
    def __init__(self, settings: AgentConfig, width: int, seed: int) -> None:
        self._settings = settings
        with seeded(stream(seed, "q-network")):
            hidden = settings.hidden_size
            self._online = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 2))
        self._target = copy.deepcopy(self._online)
        self._adam = torch.optim.Adam(self._online.parameters(), settings.learning_rate, fused=True)
        self._replay = Replay.empty(width)
        self._steps = self._updates = 0

    @property
    def epsilon(self) -> float:
        settings = self._settings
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
        self._replay.add_steps(states[: len(actions)], np.array(actions))
        return np.array(actions, bool)

    def learn(self, reward: float, ends_episode: bool, rng: np.random.Generator) -> dict[str, float]:
        """Rewards the steps since the last call, and takes a gradient step for each. Returns diagnostics."""
        steps = self._replay.add_reward(reward, ends_episode, self._settings.memory)
        with one_thread():
            diagnostics = {"epsilon": self.epsilon}
            if self._replay.complete:
                batches = rng.integers(self._replay.complete, size=(steps, self._settings.batch_size))
                diagnostics["td_loss"] = float(np.mean([self._update(batch) for batch in batches]))
            q_skip, q_accept = self.q_values(self._replay.states[-steps:]).mean(0).tolist()
        return diagnostics | {"q_skip": q_skip, "q_accept": q_accept}

    def policy(self) -> State:
        """What another run starts from: the weights, and how far exploration has come."""
        return {"steps": np.array(self._steps), **prefixed("online", weights_of(self._online))}

    def load_policy(self, policy: State) -> None:
        self._steps = int(policy["steps"])
        for network in (self._online, self._target):
            load_weights(network, part("online", policy))

    def state(self) -> State:
        state = self.policy() | {"updates": np.array(self._updates)}
        state |= prefixed("target", weights_of(self._target)) | prefixed("replay", self._replay.state())
        for index, moments in self._adam.state_dict()["state"].items():
            state |= prefixed(
                f"adam/{index}", {name: moment.numpy().copy() for name, moment in moments.items()}
            )
        return state

    def restore(self, state: State) -> None:
        self.load_policy(state)
        self._updates = int(state["updates"])
        load_weights(self._target, part("target", state))
        self._replay = Replay(**part("replay", state))
        adam = self._adam.state_dict()
        for key, moment in part("adam", state).items():
            index, name = key.split("/")
            adam["state"].setdefault(int(index), {})[name] = torch.tensor(moment)
        self._adam.load_state_dict(adam)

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
        self._adam.zero_grad()
        loss.backward()
        self._adam.step()
        self._updates += 1
        if self._updates % self._settings.target_update == 0:
            self._target.load_state_dict(self._online.state_dict())
        return loss.item()
