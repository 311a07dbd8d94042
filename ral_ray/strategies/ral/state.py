"""The agent's state (section 3.2 of the 2023 paper). Every feature lies in [0, 1]."""

from dataclasses import dataclass, replace

import numpy as np

from ral_ray.classifiers.trainer import Fit
from ral_ray.experiment.config import Method
from ral_ray.util.arrays import Floats

RECENT_ROUNDS = 5
BUDGET_COLUMN = 0


def feature_names(settings: Method, label_keys: list[str]) -> list[str]:
    if settings.strategy == "ral-plus":
        return ["variance", *settings.ranker_names]
    predictions = [f"p({key})" for key in label_keys] if settings.agent.class_predictions else []
    return ["budget", "loss", "loss_slope", "mean_f1", "reward", *settings.ranker_names, *predictions]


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
