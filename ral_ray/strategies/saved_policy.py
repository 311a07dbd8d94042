"""The file that carries a learned policy to another run."""

import json

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from ral_ray.errors import UserError
from ral_ray.experiment.config import AgentConfig
from ral_ray.experiment.rounds import FORMAT
from ral_ray.util.arrays import State


def describe_policy(features: list[str], hidden_size: int) -> State:
    description = json.dumps({"format": FORMAT, "features": features, "hidden_size": hidden_size})
    return {"description": np.frombuffer(description.encode(), np.uint8)}


def read_policy(content: bytes, features: list[str], settings: AgentConfig) -> State:
    """Refuses a policy whose inputs mean something else than this agent's."""
    source = settings.policy or f"the policy learned on {settings.transfer_from}"
    try:
        policy = load(content)
        saved = json.loads(policy["description"].tobytes())
    except (SafetensorError, KeyError):
        raise UserError(f"agent.policy: {source} is not a saved policy") from None
    if saved["format"] > FORMAT:
        raise UserError(f"agent.policy: {source} was written by a newer ral-ray")
    if saved["features"] != features:
        theirs, ours = (", ".join(names[:12]) for names in (saved["features"], features))
        raise UserError(f"agent.policy: the state of {source} is ({theirs}), but this agent's is ({ours})")
    if saved["hidden_size"] != settings.hidden_size:
        raise UserError(f"agent.policy: {source} needs agent.hidden_size={saved['hidden_size']}")
    return policy
