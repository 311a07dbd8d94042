"""The settings of a hyper-parameter search."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, NonNegativeInt, PositiveInt, model_validator

from ral_ray.config.parsing import validate
from ral_ray.config.section import Distinct, Section, flatten


class Range(Section):
    """Both ends are included. It holds whole numbers if the setting does."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if self.log and self.low <= 0:
            raise ValueError("a logarithmic range must lie above zero")
        return self


def _by_dotted_key(space: Any) -> Any:
    """The command line nests dotted keys. They are sorted, so that their order changes no proposal."""
    if not isinstance(space, dict):
        return space
    choices, ranges = {}, dict[str, dict[str, Any]]()
    for key, value in flatten(space).items():
        parent, _, last = key.rpartition(".")
        if last in Range.model_fields and not isinstance(value, list):
            ranges.setdefault(parent, {})[last] = value
        elif isinstance(value, Range) or (isinstance(value, list) and value):
            choices[key] = value
        else:
            raise ValueError(
                f"{key} takes a list of values, or a range such as {{low: 0.1, high: 10, log: true}}"
            )
    checked = {key: validate(Range, ends, f"search.space.{key}.") for key, ends in ranges.items()}
    return dict(sorted((choices | checked).items()))


class SearchConfig(Section):
    space: Annotated[
        dict[str, Range | Annotated[list[JsonValue], Distinct]], BeforeValidator(_by_dotted_key)
    ] = Field(min_length=1, description="Dotted keys, each with a list of values or a range")
    strategy: str | None = Field(None, description="The strategy or variant to tune; by default the first")
    samples: PositiveInt = Field(30, description="Different settings to try")
    seeds: Annotated[list[NonNegativeInt], Distinct] = Field(
        [1000, 1001], min_length=1, description="Seeds to tune on; none may be among the sweep's"
    )
    datasets: Annotated[list[str], Distinct] | None = Field(
        None, min_length=1, description="Names of the datasets to tune on; by default all"
    )
    searcher: Literal["optuna", "random"] = Field("optuna", description="`optuna` (TPE) or `random`")
    batch: PositiveInt = Field(10, description="Settings proposed at a time")
    rungs: int = Field(
        3, ge=1, le=8, description="ASHA's rungs, the last at the whole budget; 1 stops nothing"
    )
    reduction: int = Field(
        3, ge=2, description="One in this many passes a rung, to that many times the budget"
    )
    seed: NonNegativeInt = Field(0, description="Seed of the proposals")
