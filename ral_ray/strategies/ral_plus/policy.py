"""The policy of `ral-plus`: a weight for each of its inputs, and the file that holds them."""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from ral_ray.errors import UserError

FORMAT, FILE = 1, "policy.json"
SHIPPED = Path(__file__).with_name(FILE)

Weights = dict[str, float]


class Input(NamedTuple):
    start: float  # its weight in the unlearned formula
    spread: float  # of the changes that pretraining tries


# docs/ral-plus.md gives the equations in which these are the exponents.
INPUTS = {
    # How much a candidate's answer on a label may surprise.
    "presence": Input(0.5, 0.2),
    "absence": Input(0.5, 0.5),
    "kernel_score": Input(0, 0.2),
    # How much a target's prediction of a label matters.
    "target_presence": Input(1, 0.25),
    "target_absence": Input(1, 0.5),
    "target_margin": Input(0, 0.25),
    "target_total": Input(0, 0.4),
    # How much the label matters.
    "label_size": Input(-0.5, 0.35),
    "label_seen": Input(0, 0.5),
    "label_threshold": Input(0, 0.5),
    # The candidate as a whole.
    "total": Input(0, 0.12),
    "top_share": Input(0, 0.12),
    "variance": Input(0, 0.6),
    "typicality": Input(0, 0.25),
    # Added to the weights of those names, less and less as the run goes on.
    "early_presence": Input(0, 0.3),
    "early_typicality": Input(0, 0.4),
    # The making of a batch.
    "focus": Input(1, 0.4),
    "first_gain": Input(0, 0.3),
    "noise": Input(0, 0.7),
}
RANKER = Input(0.35, 0.15)


def inputs(rankers: list[str]) -> dict[str, Input]:
    return INPUTS | {f"ranker/{name}": RANKER for name in rankers}


class Policy(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: int = FORMAT
    weights: Weights
    about: dict[str, JsonValue] = {}  # how it was made

    @classmethod
    def read(cls, content: bytes, source: str) -> "Policy":
        try:
            policy = cls.model_validate_json(content)
        except ValidationError:
            raise UserError(
                f"agent.policy: {source} is no policy of ral-plus; `ral-ray pretrain` makes one"
            ) from None
        if policy.format > FORMAT:
            raise UserError(f"agent.policy: {source} was written by a newer ral-ray")
        if missing := sorted(INPUTS.keys() - policy.weights.keys()):
            raise UserError(f"agent.policy: {source} has no weight for '{missing[0]}'")
        return policy

    def content(self) -> bytes:
        return f"{self.model_dump_json(indent=1)}\n".encode()
