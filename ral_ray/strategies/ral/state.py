"""The agent's settings (Table 3 of the 2023 paper) and state (section 3.2), whose features lie in [0, 1]."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from ral_ray.classifiers.trainer import Fit
from ral_ray.config.section import Share
from ral_ray.strategies.agent import NetworkSettings
from ral_ray.util.arrays import Floats

RECENT_ROUNDS = 5
SHARED_FEATURES = ("budget", "loss", "loss_slope", "mean_f1", "reward")
BUDGET_COLUMN = 0


class DqnSettings(NetworkSettings):
    gamma: Share = Field(0.99, description="Discount of future rewards")
    target_update: PositiveInt = Field(50, description="Gradient steps between copies to the target network")
    epsilon_start: Share = Field(1.0, description="First chance of a random action")
    epsilon_end: float = Field(0.2, gt=0, le=1, description="Last chance of a random action")
    epsilon_steps: PositiveInt = Field(2500, description="Steps from the first chance to the last")
    greedy: bool = Field(False, description="Follow the starting policy, with no exploration or learning")
    learned_by: str | None = Field(
        None, description="Start from the policy that this strategy or variant learned with another seed"
    )

    @property
    def has_starting_policy(self) -> bool:
        return bool(self.policy or self.transfer_from or self.learned_by)

    @model_validator(mode="after")
    def _greedy_has_a_policy(self) -> Self:
        if self.greedy and not self.has_starting_policy:
            raise ValueError("greedy needs a policy to follow: set learned_by, transfer_from or policy")
        return self


@dataclass(frozen=True)
class ModelHistory:
    """How the classifier has fared in this episode."""

    f1: tuple[float, ...] = ()  # on validation, after each round
    losses: tuple[float, ...] = ()  # of the last round's epochs; without epochs, of the last rounds
    reward: float = 0.0

    def after(self, fit: Fit) -> "ModelHistory":
        losses = tuple(fit.epoch_losses) or (*self.losses, fit.validation_loss)[-RECENT_ROUNDS:]
        reward = fit.validation_f1 - self.f1[-1] if self.f1 else 0.0
        return ModelHistory((*self.f1, fit.validation_f1), losses, reward)

    def after_empty_window(self) -> "ModelHistory":
        return replace(self, reward=0.0)

    def features(self) -> list[float]:
        loss = float(np.mean(self.losses))
        slope = np.polyfit(range(len(self.losses)), self.losses, 1)[0] if len(self.losses) > 1 else 0.0
        # Relative to the loss, since the loss per label shrinks as a corpus has more labels.
        relative_slope = slope / max(loss, 1e-12)
        return [
            1 - np.exp(-loss),
            (1 + np.tanh(relative_slope)) / 2,
            float(np.mean(self.f1)),
            (1 + self.reward) / 2,
        ]


def window_states(history: ModelHistory, text_features: Floats) -> Floats:
    """A row per text. The budget is left for the agent to fill in, as it changes with each action."""
    shared = np.tile([0.0, *history.features()], (len(text_features), 1))
    return np.hstack([shared, text_features]).astype(np.float32)
