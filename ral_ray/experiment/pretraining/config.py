"""The settings of `ral-ray pretrain`."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ral_ray.config.classifier import ClassifierConfig
from ral_ray.config.parsing import parse_overrides, validate
from ral_ray.config.section import Section, merge
from ral_ray.config.trial import ComponentSettings
from ral_ray.corpus.settings import DataConfig, DatasetConfig
from ral_ray.experiment.config import Experiment, ResourcesConfig
from ral_ray.experiment.config_file import checked_experiment, read_settings

SWEEP_KEYS = {"output", "datasets", "data", "classifier", "agent", "resources"}
DEFAULTS = {
    "data": {"max_pool": 4096},
    # In proportion to a task's small pool.
    "agent": {"shortlist": 400, "targets": 600},
}


class Pretraining(Section):
    output: str
    datasets: list[DatasetConfig] = Field(min_length=1)
    data: DataConfig = DataConfig()
    classifier: ClassifierConfig = ClassifierConfig()
    agent: ComponentSettings = ComponentSettings()
    resources: ResourcesConfig = ResourcesConfig()

    seed: NonNegativeInt = Field(0, description="Seed of every random choice")
    generations: PositiveInt = Field(24, description="Updates of the policy")
    tasks: PositiveInt = Field(6, description="Tasks in a generation")
    pairs: PositiveInt = Field(5, description="Mirrored changes of the policy that are tried on a task")
    step_size: PositiveFloat = Field(2, description="Of the first update, in spreads")
    task_labels: PositiveInt = Field(48, description="Most labels in a task")
    task_texts: Annotated[int, Field(ge=100, le=10_000)] = Field(3072, description="Most texts in a task")
    sizes: list[PositiveInt] = Field(
        [90, 180, 300, 450], min_length=2, description="Labelled texts at each fit of an episode"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sorted(set(self.sizes)) != self.sizes:
            raise ValueError("sizes: each must be larger than the one before")
        if self.classifier.kind != "frozen":
            raise ValueError("classifier.kind: pretraining fits thousands of models, so it must be `frozen`")
        return self

    def sweep(self) -> Experiment:
        """A trial of `ral-plus` on the training texts of each dataset, of which tasks are made."""
        own = self.model_dump(include=SWEEP_KEYS, exclude_unset=True) | {"strategies": ["ral-plus"]}
        fixed = {"seeds": [self.seed], "data": {"max_validation": 0}}
        return checked_experiment(merge(merge(DEFAULTS, own), fixed))


def load_pretraining(source: str, overrides: Sequence[str] = ()) -> Pretraining:
    return validate(Pretraining, read_settings(source, parse_overrides(overrides, Pretraining)))
