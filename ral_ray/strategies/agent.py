"""What the strategies with a Q-network share: its settings, and the file that carries it to another run."""

import json
from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from safetensors import SafetensorError
from safetensors.numpy import load

from ral_ray.config.section import Section
from ral_ray.errors import UserError
from ral_ray.strategies.base import QueryStrategy
from ral_ray.util.arrays import State

POLICY_FORMAT = 1


class NetworkSettings(Section):
    learn: bool = Field(True, description="Without it, the agent keeps its starting policy")
    policy: str | None = Field(None, description="A saved `policy.safetensors` to start from")
    transfer_from: str | None = Field(None, description="Start from the policy learned on this dataset")
    hidden_size: PositiveInt = Field(64, description="Width of the Q-network's hidden layer")
    learning_rate: PositiveFloat = Field(5e-4, description="Adam's step size")
    batch_size: PositiveInt = Field(32, description="Transitions per gradient step")
    memory: int = Field(50_000, ge=2, description="Most transitions kept")


class LearningAgent(QueryStrategy):
    is_agent = True
    agent: Any  # has `policy` and `load_policy`

    @abstractmethod
    def feature_names(self) -> list[str]:
        """The network's inputs."""

    def saved_policy(self) -> State:
        about = {
            "format": POLICY_FORMAT,
            "features": self.feature_names(),
            "hidden_size": self.settings.hidden_size,
        }
        return self.agent.policy() | {"description": np.frombuffer(json.dumps(about).encode(), np.uint8)}

    def start_from(self, content: bytes) -> None:
        """Refuses a policy whose inputs mean something else than this agent's."""
        source = self.settings.policy or "the transferred policy"
        try:
            policy = load(content)
            saved = json.loads(policy["description"].tobytes())
        except (SafetensorError, KeyError):
            raise UserError(
                f"agent.policy: {source} is not a saved policy of this agent; "
                "if it is meant for another strategy, set it in a variant of that one"
            ) from None
        if saved["format"] > POLICY_FORMAT:
            raise UserError(f"agent.policy: {source} was written by a newer ral-ray")
        if saved["features"] != self.feature_names():
            theirs, ours = (", ".join(names[:12]) for names in (saved["features"], self.feature_names()))
            raise UserError(
                f"agent.policy: the state of {source} is ({theirs}), but this agent's is ({ours})"
            )
        if saved["hidden_size"] != self.settings.hidden_size:
            raise UserError(f"agent.policy: {source} needs agent.hidden_size={saved['hidden_size']}")
        self.agent.load_policy(policy)
