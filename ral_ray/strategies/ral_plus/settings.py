"""The numbers of `ral-plus`."""

from typing import Annotated

from pydantic import Field, PositiveInt

from ral_ray.config.section import Distinct
from ral_ray.rankers.variance import VarianceSettings
from ral_ray.strategies.agent import NetworkSettings


class BanditSettings(NetworkSettings, VarianceSettings):
    window: PositiveInt = Field(50, description="Labels between two trainings")
    plus_rankers: Annotated[list[str], Distinct] = Field(
        ["rare-uncertainty", "rare-labels", "uncertainty"],
        description="Rankers in the state of `ral-plus`, which always has variance reduction",
    )
    prior: dict[str, float] = Field(
        {"variance": 1.0, "rare-uncertainty": 0.35}, description="Each input's weight before any reward"
    )
    texts_per_price: PositiveInt = Field(8, description="Texts that are worth the price of each pass")
    shards_a_round: PositiveInt = Field(10, description="Shards of 512 texts that a round looks at")
    horizon_growth: PositiveInt = Field(15, description="Pool texts that come into view with each label")

    @property
    def ranker_names(self) -> list[str]:
        return [name for name in self.plus_rankers if name != "variance"]
