"""The typed description of an experiment. It loads neither torch nor Ray, so that mistakes show at once."""

import math
from itertools import product
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)
from pydantic import model_validator as validator

from ral_ray.config.parsing import validate
from ral_ray.config.search import SearchConfig
from ral_ray.config.section import Distinct, Section, flatten, merge, nest
from ral_ray.config.trial import Method, TrialConfig
from ral_ray.corpus.settings import DataConfig, DatasetConfig
from ral_ray.strategies import STRATEGIES
from ral_ray.strategies.registry import check_keys, resolve
from ral_ray.util.plugins import require_known, suggest

CEILING = "ceiling"
MAX_CELLS = 10_000

Cell = dict[str, JsonValue]  # a value for each of some dotted keys


def _whole_or_fraction(gpus: float) -> float:
    if gpus > 1 and not gpus.is_integer():
        raise ValueError("give a fraction of one GPU, or a whole number")
    return gpus


Gpus = Annotated[float, Field(ge=0), AfterValidator(_whole_or_fraction)]


def _dotted(grid: Any) -> Any:
    """The command line nests dotted keys. They are sorted, so that their order renames no trial."""
    return dict(sorted(flatten(grid).items())) if isinstance(grid, dict) else grid


class ResourcesConfig(Section):
    cpus: PositiveInt | None = Field(None, description="Cores per trial")
    trainer_gpus: Gpus | None = Field(None, description="GPUs of a trial's trainer")
    ranker_gpus: Gpus | None = Field(None, description="GPUs of each of a trial's rankers")
    max_concurrent: PositiveInt | None = Field(None, description="Most trials at a time")
    ceiling_workers: PositiveInt | None = Field(
        None, description="Processes that fine-tune one ceiling; unset, one"
    )
    workers: NonNegativeInt | None = Field(None, description="Worker nodes to wait for before starting")
    wait_seconds: PositiveFloat = Field(600, description="How long to wait for missing nodes")
    retries: NonNegativeInt = Field(
        3, description="Failures in a row, with no new round, that a trial survives"
    )


class Experiment(TrialConfig):
    output: str = Field(description="Folder or `s3://` address of the results; by default `runs/NAME`")
    datasets: list[DatasetConfig] = Field(
        min_length=1, description="Built-in names, files, folders or mappings"
    )
    strategies: Annotated[list[str], Distinct] = Field(
        ["ral-plus", "random"], description="Built-in strategies, variants or `module:Class` plug-ins"
    )
    variants: dict[str, dict[str, JsonValue]] = Field({}, description="Named strategies with own settings")
    seeds: Annotated[list[NonNegativeInt], Distinct] = Field(
        [0, 1, 2], min_length=1, description="One trial each"
    )
    update_sizes: Annotated[list[PositiveInt], Distinct] = Field(
        [50], min_length=1, description="Labels a round, for the strategies without an agent"
    )
    grid: Annotated[
        dict[str, Annotated[list[JsonValue], Distinct, Field(min_length=1)]], BeforeValidator(_dotted)
    ] = Field({}, description="Dotted keys, each with a list of values; every combination is run")
    search: SearchConfig | None = Field(
        None, description="Tunes a strategy on validation, and adds the winner"
    )
    ceiling: bool = Field(False, description="Also train on each whole pool, with the first seed")
    data: DataConfig = DataConfig()
    resources: ResourcesConfig = ResourcesConfig()

    def method(self, name: str) -> Method:
        """The settings of a strategy or variant, complete and checked."""
        shared = self.model_dump(include=set(TrialConfig.model_fields))
        own = self.variants.get(name, {"strategy": "random" if name == CEILING else name})
        prefix = f"variants.{name}." if name in self.variants else ""
        return resolve(validate(Method, merge(shared, own), prefix))

    def cells(self) -> list[Cell]:
        """Without a grid there is one, which is empty."""
        return [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]

    def at(self, cell: Cell) -> "Experiment":
        """As if these values were written in the config, in place of the grid."""
        return validate(Experiment, merge(self.model_dump(exclude_unset=True, exclude={"grid"}), nest(cell)))

    def check_keys(self) -> None:
        """Of the strategies and rankers, whose classes have to be imported for it."""
        given = {
            f"variants.{name}.": validate(Method, own, f"variants.{name}.")
            for name, own in self.variants.items()
        }
        strategies = {
            *self.strategies,
            *(method.strategy for method in given.values()),
        } - self.variants.keys()
        for prefix, settings in ({"": self} | given).items():
            check_keys(settings, strategies, prefix)

    @validator(mode="after")
    def _check_names(self) -> Self:
        names = [dataset.name for dataset in self.datasets]
        if len(set(names)) < len(names):
            raise ValueError("datasets: two have the same name; give one a `name` of its own")
        if not self.strategies and not self.ceiling:
            raise ValueError("strategies: there is nothing to run")
        if taken := set(self.variants) & {*STRATEGIES, CEILING}:
            raise ValueError(f"variants: '{taken.pop()}' is the name of a built-in strategy")
        for name in self.strategies:
            require_known(name, "strategy", [*STRATEGIES, *self.variants])
        return self

    @validator(mode="after")
    def _check_grid(self) -> Self:
        variable = [*TrialConfig.model_fields, "data"]
        for key in self.grid:
            if (section := key.partition(".")[0]) in Experiment.model_fields.keys() - variable:
                raise ValueError(f"grid: {section} is set for the whole sweep, outside the grid")
            if section not in variable:
                raise ValueError(
                    f"grid: unknown key '{key}'; {suggest(section, [*variable, 'update_sizes'])}"
                )
        if (count := math.prod(map(len, self.grid.values()))) > MAX_CELLS:
            raise ValueError(f"grid: it has {count:,} cells, and the limit is {MAX_CELLS:,}")
        return self
