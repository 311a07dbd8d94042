"""The control for the DQN: the same schedule, with a fair coin that learns nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ral_ray.util.arrays import Floats, State


class Coin:
    def act(
        self, states: Floats, budget_left: int, budget: int, most: int, rng: np.random.Generator
    ) -> NDArray[Any]:
        # These are the DQN's own coins, so the two differ only where the DQN follows its policy.
        accepted = rng.random((len(states), 2))[:, 1] < 0.5
        return accepted[: np.searchsorted(accepted.cumsum(), most) + 1]

    def learn(self, reward: float, ends_episode: bool, rng: np.random.Generator) -> dict[str, float]:
        return {}

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass
