"""What an exported model's folder holds. Nothing in it is a pickle, and no text is in it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from ral_ray.config.classifier import VERSION_1, ClassifierConfig, KernelConfig

# The arrays are named after the fields of `KernelModel`. Changing them or their meaning is a new format.
FORMAT = 2
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


class Label(BaseModel):
    key: str
    name: str
    threshold: float = Field(ge=0, le=1)  # the label is given from this score up


class Description(BaseModel):
    format: int = FORMAT
    kind: Literal["frozen", "residual", "paper"]
    labelled_texts: int
    source_model: str
    source_revision: str | None = None
    encoder: str = Field(pattern=r"^encoder-\w+$")  # the subfolder with that model and its tokenizer
    max_length: int
    precision: Literal["auto", "fp32"]
    head: Literal["linear", "cnn"]
    kernel: KernelConfig
    labels: list[Label]

    @classmethod
    def read(cls, stored: dict[str, Any]) -> "Description":
        return cls.model_validate(VERSION_1 | stored if stored["format"] == 1 else stored)

    def settings(self, folder: Path) -> ClassifierConfig:
        own = self.model_dump(include=ClassifierConfig.model_fields.keys() - {"kind"})
        recipe = {} if self.kind == "frozen" else {"kind": "finetune", "recipe": self.kind}
        return ClassifierConfig.model_validate(own | recipe | {"model": str(folder.resolve() / self.encoder)})
