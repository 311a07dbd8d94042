"""The settings of the classifier. Rankers, campaigns and exported models read them too."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ral_ray.config.section import Section, Share

# What release 0.1.0 did. Its runs, campaigns and models go on with these values, whatever the defaults are.
VERSION_1: dict[str, Any] = {
    "model": "sentence-transformers/all-MiniLM-L6-v2",
    "max_length": 128,
    "kernel": {
        **{"ridge": 0.5, "rbf_weight": 0.6, "rbf_sharpness": 2, "term_weight": 0.35, "linear_weight": 0.1},
        **{"neighbours": 10, "neighbours_weight": 0.3, "max_basis": 3000},
        **{"name_prior": 0.2, "name_slope": 2, "name_offset": 3.3, "name_terms_prior": 0.05},
        **{"name_examples": 2, "keyword_smoothing": 2, "head_penalty": 0.5, "lowest_threshold": 0.04},
    },
}
FINETUNE_KEYS = ("recipe", "head", "epochs", "patience", "batch_size", "learning_rate", "carry_over")


class PretrainedConfig(Section):
    model: str
    revision: str | None = Field(None, description="A commit or tag on the hub; unset, the latest is pinned")

    @property
    def source(self) -> str:
        """What the loaders take: `MODEL` or `MODEL@REVISION`."""
        return f"{self.model}@{self.revision}" if self.revision else self.model


class KernelConfig(Section):
    ridge: PositiveFloat = Field(0.5, description="Penalty of the kernel ridge regression")
    rbf_weight: NonNegativeFloat = Field(0.6, description="Weight of the RBF kernel on embeddings")
    rbf_sharpness: PositiveFloat = Field(2, description="That kernel is exp(sharpness x (cosine - 1))")
    term_weight: NonNegativeFloat = Field(0.35, description="Weight of the cosine of TF-IDF vectors")
    linear_weight: NonNegativeFloat = Field(0.1, description="Weight of the cosine of embeddings")
    neighbours: PositiveInt = Field(10, description="Pool texts towards which an embedding is moved")
    neighbours_weight: NonNegativeFloat = Field(0.3, description="Weight of their mean")
    max_basis: PositiveInt = Field(3000, description="Labelled texts beyond which the fit is approximate")
    name_prior: Share = Field(0.2, description="Highest prior score for closeness to a label's name")
    name_slope: PositiveFloat = Field(2, description="How steeply that score rises")
    name_offset: float = Field(3.3, description="Closeness, in standard deviations, that gets half of it")
    name_terms_prior: Share = Field(0.05, description="Highest prior score for sharing terms with the name")
    name_examples: NonNegativeFloat = Field(2, description="Examples that the name counts as in a centroid")
    keyword_smoothing: PositiveFloat = Field(2, description="Misses added when a term's precision is counted")
    head_penalty: PositiveFloat = Field(0.5, description="Pull of the head's weights towards their start")
    lowest_threshold: Share = Field(0.04, description="No label's own threshold lies below this")


class ClassifierConfig(PretrainedConfig):
    kind: str = Field("frozen", description="`frozen`, `finetune` or `module:Class`")
    model: str = Field("sentence-transformers/all-MiniLM-L6-v2", description="Hub name or folder")
    max_length: int = Field(128, ge=8, description="Tokens read of each text")
    precision: Literal["auto", "fp32"] = Field("auto", description="`auto` is bf16 where the hardware has it")
    recipe: Literal["residual", "paper"] = Field(
        "residual", description="`finetune`: `residual` corrects the frozen classifier; `paper` starts anew"
    )
    head: Literal["linear", "cnn"] = Field("linear", description="`finetune`: `linear` or `cnn`")
    epochs: PositiveInt = Field(15, description="`finetune`: most epochs a round")
    patience: PositiveInt = Field(3, description="`finetune`: epochs without a better validation loss")
    batch_size: PositiveInt = Field(24, description="`finetune`: texts per optimiser step")
    learning_rate: PositiveFloat = Field(5e-5, description="`finetune`: Adam's step size")
    carry_over: bool = Field(True, description="`finetune`: start a round from the last round's weights")
    kernel: KernelConfig = KernelConfig()

    @property
    def unread_keys(self) -> set[str]:
        if self.kind == "finetune":
            return {"kernel"} if self.recipe == "paper" else set()
        return set(FINETUNE_KEYS) if self.kind == "frozen" else set()
