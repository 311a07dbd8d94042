"""The settings of the classifier. Rankers, campaigns and exported models read them too."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from ral_ray.config.section import Section, Share

AUTO = "auto"
ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Pooling = Literal["mean", "cls", "last", "max"]
PLAIN_USAGE: dict[str, Any] = {"pooling": "mean", "prompt": "", "window": 0, "dense_layers": False}

# What release 0.1.0 did. Its runs, campaigns and models go on with these values, whatever the defaults are.
VERSION_1: dict[str, Any] = {
    "model": "sentence-transformers/all-MiniLM-L6-v2",
    **PLAIN_USAGE,
    **{"max_length": 128, "single_label": False, "head_token": "first", "int8": False},
    "head_learning_rate": None,
    "kernel": {
        **{"ridge": 0.5, "rbf_weight": 0.6, "rbf_sharpness": 2, "term_weight": 0.35, "linear_weight": 0.1},
        **{"neighbours": 10, "neighbours_weight": 0.3, "max_basis": 3000},
        **{"name_prior": 0.2, "name_slope": 2, "name_offset": 3.3, "name_terms_prior": 0.05},
        **{"name_examples": 2, "keyword_smoothing": 2, "head_penalty": 0.5, "lowest_threshold": 0.04},
        **{"least_texts": 1, "sparse_terms": 0, "name_coverage": False, "label_bias": 0, "common_share": 1},
        "combiner": False,
    },
}
FINETUNE_KEYS = (
    *("recipe", "head", "head_token", "epochs", "patience", "batch_size"),
    *("learning_rate", "head_learning_rate", "carry_over"),
)


class PretrainedConfig(Section):
    model: str
    revision: str | None = Field(None, description="A commit or tag on the hub; unset, the latest is pinned")

    @property
    def source(self) -> str:
        """What the loaders take: `MODEL` or `MODEL@REVISION`."""
        return f"{self.model}@{self.revision}" if self.revision else self.model


class EncoderConfig(PretrainedConfig):
    pooling: Pooling | None = Field(
        None, description="`mean`, `cls`, `last` or `max`; unset, the model's own"
    )
    prompt: str | None = Field(None, description="Put before each text; unset, the model's own")
    window: NonNegativeInt | None = Field(
        None, description="Tokens embedded at once, 0 for as many as fit; unset, the model's own length"
    )
    dense_layers: bool | None = Field(
        None, description="Apply the model's own layers after the pooling; unset, if it has any"
    )


class KernelConfig(Section):
    ridge: PositiveFloat = Field(0.5, description="Penalty of the kernel ridge regression")
    rbf_weight: NonNegativeFloat = Field(0.6, description="Weight of the RBF kernel on embeddings")
    rbf_sharpness: PositiveFloat = Field(2, description="That kernel is exp(sharpness x (cosine - 1))")
    term_weight: NonNegativeFloat = Field(0.35, description="Weight of the cosine of TF-IDF vectors")
    linear_weight: NonNegativeFloat = Field(0.1, description="Weight of the cosine of embeddings")
    neighbours: PositiveInt = Field(2, description="Clusters of the pool towards which an embedding is moved")
    neighbours_weight: NonNegativeFloat = Field(0.2, description="Weight of their mean")
    least_texts: PositiveInt = Field(
        5, description="Fewest pool texts behind a cluster or a term's weight; at 1 each text is a cluster"
    )
    max_basis: PositiveInt = Field(3000, description="Labelled texts beyond which the fit is approximate")
    name_prior: Share = Field(0.2, description="Highest prior score for closeness to a label's name")
    name_slope: PositiveFloat = Field(2, description="How steeply that score rises")
    name_offset: float = Field(3.3, description="Closeness, in standard deviations, that gets half of it")
    name_terms_prior: Share = Field(0.05, description="Highest prior score for sharing terms with the name")
    name_examples: NonNegativeFloat = Field(2, description="Examples that the name counts as in a centroid")
    keyword_smoothing: PositiveFloat = Field(2, description="Misses added when a term's precision is counted")
    name_coverage: bool = Field(True, description="Weigh how much of a label's name occurs in the text")
    sparse_terms: NonNegativeInt = Field(16, description="Terms that each label's lasso may use; 0 for none")
    sparse_penalty: NonNegativeFloat = Field(
        2.5, description="Standard errors by which a term must stand out"
    )
    label_bias: NonNegativeFloat = Field(
        0.5, description="Prior variance of each label's own shift in log-odds"
    )
    common_share: Share = Field(0.75, description="Of a label on more of the texts, the absence is learned")
    head_penalty: PositiveFloat = Field(0.5, description="Pull of the head's weights towards their start")
    combiner: bool = Field(True, description="Correct the head by the pool's terms and a text's other labels")
    combiner_penalty: PositiveFloat = Field(60, description="Pull of its fitted weights towards zero")
    profile_weight: NonNegativeFloat = Field(0.1, description="Its weight for closeness to a label's terms")
    shared_terms_weight: NonNegativeFloat = Field(0.17, description="Its weight for texts that share terms")
    lowest_threshold: Share = Field(0.04, description="No label's own threshold lies below this")


class ClassifierConfig(EncoderConfig):
    kind: str = Field("frozen", description="`frozen`, `finetune` or `module:Class`")
    model: str = Field(AUTO, description="Hub name or folder; `auto` is an English or a multilingual MiniLM")
    more_models: list[EncoderConfig] = Field(
        [], description="Encoders whose embeddings join those of `model`"
    )
    max_length: int = Field(512, ge=8, description="Tokens read of each text")
    single_label: bool | None = Field(
        None, description="Predict exactly one label a text; unset, it goes by the labelled data"
    )
    precision: Literal["auto", "fp32"] = Field("auto", description="`auto` is bf16 where the hardware has it")
    int8: bool = Field(True, description="With `auto`, an x86 CPU without AMX embeds in 8-bit integers")
    recipe: Literal["residual", "paper"] = Field(
        "residual", description="`finetune`: `residual` corrects the frozen classifier; `paper` starts anew"
    )
    head: Literal["linear", "cnn"] = Field("linear", description="`finetune`: `linear` or `cnn`")
    head_token: Literal["auto", "first"] = Field(
        "auto",
        description="`finetune`: the paper's linear head reads the first token, or a causal model's last",
    )
    epochs: PositiveInt = Field(15, description="`finetune`: most epochs a round")
    patience: PositiveInt = Field(3, description="`finetune`: epochs without a better validation loss")
    batch_size: PositiveInt = Field(24, description="`finetune`: texts per optimiser step")
    learning_rate: PositiveFloat = Field(5e-5, description="`finetune`: Adam's step size")
    head_learning_rate: PositiveFloat | None = Field(
        0.01, description="`recipe: paper`: the step size of the head; `null` for `learning_rate`"
    )
    carry_over: bool = Field(True, description="`finetune`: start a round from the last round's weights")
    kernel: KernelConfig = KernelConfig()

    @field_validator("more_models", mode="before")
    @classmethod
    def _names_stand_for_sections(cls, models: Any) -> Any:
        if not isinstance(models, list):
            return models
        return [{"model": model} if isinstance(model, str) else model for model in models]

    @property
    def source(self) -> str:
        """Until `auto` has been settled for some texts, it stands for the English model."""
        return super().source.replace(AUTO, ENGLISH_MODEL, 1) if self.model == AUTO else super().source

    @property
    def encoders(self) -> list[EncoderConfig]:
        return [self, *self.more_models]

    @property
    def follows_paper(self) -> bool:
        return self.kind == "finetune" and self.recipe == "paper"

    @property
    def fits_kernel(self) -> bool:
        """Whether the kernel classifier is fitted, alone or for a network to correct."""
        return self.kind == "frozen" or (self.kind == "finetune" and not self.follows_paper)

    @property
    def unread_keys(self) -> set[str]:
        if self.kind == "finetune":
            return set() if self.fits_kernel else {"kernel"}
        return set(FINETUNE_KEYS) if self.kind == "frozen" else set()
