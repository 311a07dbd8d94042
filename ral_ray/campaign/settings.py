"""What is fixed when a campaign starts, and its limits."""

from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from ral_ray.config.classifier import ClassifierConfig
from ral_ray.config.section import Section
from ral_ray.config.trial import ComponentSettings, Method
from ral_ray.strategies.registry import resolve

MAX_BATCH = 2000
MAX_LABELS = 5000
MAX_TEXTS = 5_000_000


class CampaignSettings(Section):
    seed: NonNegativeInt = Field(0, description="Seed of every random choice")
    initial_size: PositiveInt = Field(50, description="Batches are random until this many texts are labelled")
    classifier: ClassifierConfig = ClassifierConfig()

    @field_validator("classifier")
    @classmethod
    def _needs_no_validation_set(cls, classifier: ClassifierConfig) -> ClassifierConfig:
        if classifier.kind != "frozen":
            raise ValueError(
                "a campaign refits with every batch, which only the kind `frozen` does in seconds"
            )
        return classifier

    def with_absolute_model(self) -> Self:
        """Later commands may be run from another folder."""
        if not (folder := Path(self.classifier.model)).is_dir():
            return self
        classifier = self.classifier.model_copy(update={"model": str(folder.absolute())})
        return self.model_copy(update={"classifier": classifier})

    def method(self) -> Method:
        """The budget is the expert's to decide, and the size of a batch is given with each request."""
        method = Method(
            strategy="ral-plus",
            initial_size=self.initial_size,
            budget=MAX_TEXTS,
            classifier=self.classifier,
            agent=ComponentSettings.model_validate({"window": MAX_BATCH}),
        )
        return resolve(method)
