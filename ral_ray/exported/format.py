"""What an exported model's folder holds. Nothing in it is a pickle, and no text is in it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from ral_ray.config.classifier import PLAIN_USAGE, VERSION_1, ClassifierConfig, KernelConfig, Pooling

# The arrays are named after the fields of `KernelModel`. Changing them or their meaning is a new format.
FORMAT = 2
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


class Label(BaseModel):
    key: str
    name: str
    threshold: float = Field(ge=0, le=1)  # the label is given from this score up


class Encoder(BaseModel):
    source_model: str
    source_revision: str | None = None
    encoder: str = Field(pattern=r"^encoder-\w+$")  # the subfolder with that model and its tokenizer
    pooling: Pooling
    prompt: str
    window: int
    dense_layers: bool

    def usage(self, folder: Path) -> dict[str, Any]:
        return self.model_dump(include=set(PLAIN_USAGE)) | {"model": str(folder.resolve() / self.encoder)}


class Description(Encoder):
    format: int = FORMAT
    kind: Literal["frozen", "residual", "paper"]
    labelled_texts: int
    more_models: list[Encoder] = []
    max_length: int
    single_label: bool
    precision: Literal["auto", "fp32"]
    int8: bool
    head: Literal["linear", "cnn"]
    head_token: Literal["auto", "first"]
    kernel: KernelConfig
    labels: list[Label]

    @classmethod
    def read(cls, stored: dict[str, Any]) -> "Description":
        return cls.model_validate(VERSION_1 | stored if stored["format"] == 1 else stored)

    def settings(self, folder: Path) -> ClassifierConfig:
        own = self.model_dump(include=ClassifierConfig.model_fields.keys() - {"kind"})
        recipe = {} if self.kind == "frozen" else {"kind": "finetune", "recipe": self.kind}
        more_models = {"more_models": [other.usage(folder) for other in self.more_models]}
        return ClassifierConfig.model_validate(own | recipe | self.usage(folder) | more_models)

    @property
    def contents(self) -> str:
        """What the model gives away of the texts that it was made from."""
        if self.kind == "paper":
            return "The model holds an encoder trained on the labelled texts, and nothing of other texts."
        labelled = "The model holds the embeddings, hashed word stems and labels of the labelled texts"
        if (least := self.kernel.least_texts) == 1:
            return (
                f"{labelled}, and the embeddings and hashed word stems of thousands that were never labelled."
            )
        return f"{labelled}. Of other texts it holds only averages and counts over {least} texts or more."
