"""The settings of a campaign, and its limits."""

import json
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from ral_ray.config.classifier import VERSION_1, ClassifierConfig
from ral_ray.config.parsing import validate
from ral_ray.config.section import Section, Share, merge
from ral_ray.config.trial import ComponentSettings, Method
from ral_ray.strategies.registry import resolve

MAX_BATCH = 2000
MAX_LABELS = 5000
MAX_TEXTS = 5_000_000


class CampaignSettings(Section):
    seed: NonNegativeInt = Field(0, description="Seed of every random choice")
    initial_size: PositiveInt = Field(50, description="Batches cover the pool until this many are labelled")
    double_share: Share = Field(0, description="Share of the labelled texts that go to a second person")
    classifier: ClassifierConfig = ClassifierConfig()

    @field_validator("classifier")
    @classmethod
    def _needs_no_validation_set(cls, classifier: ClassifierConfig) -> ClassifierConfig:
        if classifier.kind != "frozen":
            raise ValueError(
                "a campaign refits with every batch, which only the kind `frozen` does in seconds"
            )
        return classifier

    @classmethod
    def stored(cls, text: str) -> Self:
        """A key that was added since the campaign began has the value that stood for it then."""
        return cls.model_validate(merge({"classifier": VERSION_1}, json.loads(text)))

    def changed(self, changes: dict[str, Any]) -> Self:
        """Naming an encoder lets go of all that was pinned with the last one, and takes today's defaults."""
        now = self.model_dump()
        if isinstance(classifier := changes.get("classifier"), dict) and "model" in classifier:
            now["classifier"] = self.classifier.model_dump(
                include={"max_length", "precision", "int8", "single_label"}
            )
        return validate(type(self), merge(now, changes))

    def method(self) -> Method:
        """The budget is the expert's to decide, and the size of a batch is given with each request."""
        method = Method(
            strategy="ral-plus",
            initial_size=self.initial_size,
            budget=MAX_TEXTS,
            classifier=self.classifier,
            agent=ComponentSettings.model_validate({"window": MAX_BATCH, "choose_initial": True}),
        )
        return resolve(method)
