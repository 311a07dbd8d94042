"""The typed description of an experiment. It imports nothing heavy, so that mistakes show at once."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic import model_validator as validator

from ral_ray.classifiers import CLASSIFIERS
from ral_ray.config.section import Section, merge
from ral_ray.corpus.settings import DataConfig, DatasetConfig
from ral_ray.rankers import RANKERS
from ral_ray.util.plugins import is_plugin, suggest

AGENTS = ("ral-plus", "ral", "ral-nostrats", "coinflip")
STRATEGIES = ("random", *RANKERS, *AGENTS)
CEILING = "ceiling"


def _known(name: str, what: str, choices: Collection[str]) -> str:
    if name not in choices and not is_plugin(name):
        raise ValueError(f"unknown {what} '{name}'; {suggest(name, choices)}")
    return name


def _distinct(values: list[Any]) -> list[Any]:
    for position, value in enumerate(values):
        if value in values[:position]:
            raise ValueError(f"'{value}' is listed twice")
    return values


def _whole_or_fraction(gpus: float) -> float:
    if gpus > 1 and not gpus.is_integer():
        raise ValueError("give a fraction of one GPU, or a whole number")
    return gpus


Distinct = AfterValidator(_distinct)
Share = Annotated[float, Field(ge=0, le=1)]
Gpus = Annotated[float, Field(ge=0), AfterValidator(_whole_or_fraction)]
ClassifierName = Annotated[str, AfterValidator(lambda name: _known(name, "classifier", CLASSIFIERS))]
RankerName = Annotated[str, AfterValidator(lambda name: _known(name, "ranker", RANKERS))]
StrategyName = Annotated[str, AfterValidator(lambda name: _known(name, "strategy", STRATEGIES))]


class ClassifierConfig(Section):
    kind: ClassifierName = Field("frozen", description="`frozen`, `finetune` or `module:Class`")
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


class AlpsConfig(Section):
    model: str = Field("google/bert_uncased_L-2_H-128_A-2", description="A masked language model")
    pick_probability: float = Field(0.15, gt=0, le=1, description="Chance that a token's surprisal counts")


class DalConfig(Section):
    sub_batches: PositiveInt = Field(5, description="Parts in which an update is selected")
    max_steps: PositiveInt = Field(200, description="Most optimiser steps to reach 0.98 accuracy")


class SubwordConfig(Section):
    per_word: bool = Field(False, description="Divide by the number of words, to not favour long texts")


class RankersConfig(Section):
    alps: AlpsConfig = AlpsConfig()
    dal: DalConfig = DalConfig()
    subword: SubwordConfig = SubwordConfig()


class AgentConfig(Section):
    rankers: Annotated[list[RankerName], Distinct] = Field(
        ["alps", "dal", "subword"], description="Rankers in the state of `ral`"
    )
    plus_rankers: Annotated[list[RankerName], Distinct] = Field(
        ["rare-uncertainty", "rare-labels", "uncertainty"],
        description="Rankers in the state of `ral-plus`, which always has variance reduction",
    )
    learn: bool = Field(True, description="Without it, the agent keeps its starting policy")
    class_predictions: bool = Field(False, description="Add each label's probability to the state")
    window: PositiveInt = Field(50, description="Steps, or labels, between two trainings")
    window_counts: Literal["steps", "labels"] = Field("steps", description="`steps` or `labels`")
    augment: bool = Field(False, description="Show texts bought in earlier episodes first")
    policy: str | None = Field(None, description="A saved `policy.safetensors` to start from")
    transfer_from: str | None = Field(None, description="Start from the policy learned on this dataset")
    hidden_size: PositiveInt = Field(64, description="Width of the Q-network's hidden layer")
    gamma: Share = Field(0.99, description="Discount of future rewards")
    learning_rate: PositiveFloat = Field(5e-4, description="Adam's step size")
    batch_size: PositiveInt = Field(32, description="Transitions per gradient step")
    target_update: PositiveInt = Field(50, description="Gradient steps between copies to the target network")
    memory: int = Field(50_000, ge=2, description="Most transitions kept")
    epsilon_start: Share = Field(1.0, description="First chance of a random action")
    epsilon_end: float = Field(0.2, gt=0, le=1, description="Last chance of a random action")
    epsilon_steps: PositiveInt = Field(2500, description="Steps from the first chance to the last")


class ResourcesConfig(Section):
    cpus: PositiveInt | None = Field(None, description="Cores per trial")
    trainer_gpus: Gpus | None = Field(None, description="GPUs of a trial's trainer")
    ranker_gpus: Gpus | None = Field(None, description="GPUs of each of a trial's rankers")
    max_concurrent: PositiveInt | None = Field(None, description="Most trials at a time")
    ceiling_workers: PositiveInt | None = Field(None, description="Processes that fine-tune one ceiling")
    workers: NonNegativeInt | None = Field(None, description="Worker nodes to wait for before starting")
    wait_seconds: PositiveFloat = Field(600, description="How long to wait for missing nodes")
    retries: NonNegativeInt = Field(
        3, description="Failures in a row, with no new round, that a trial survives"
    )


class Protocol(Section):
    """The settings that shape a trial's result, and that a variant may override."""

    initial_size: PositiveInt = Field(100, description="Random texts labelled first")
    budget: NonNegativeInt = Field(1000, description="Labels bought after the initial ones, per episode")
    episodes: PositiveInt = Field(1, description="Episodes of an agent; other strategies run one")
    classifier: ClassifierConfig = ClassifierConfig()
    final_classifier: ClassifierConfig | None = Field(
        None, description="Trained once, in the last round, in place of `classifier`"
    )
    rankers: RankersConfig = RankersConfig()
    agent: AgentConfig = AgentConfig()
    options: dict[str, JsonValue] = Field({}, description="Free-form settings for plug-ins")


class Method(Protocol):
    """A built-in strategy or a plug-in ranker, with its settings."""

    strategy: str

    @property
    def classifiers(self) -> list[ClassifierConfig]:
        return [self.classifier, *filter(None, [self.final_classifier])]

    @property
    def has_agent(self) -> bool:
        return self.strategy in AGENTS

    @property
    def learns(self) -> bool:
        return self.has_agent and self.strategy != "coinflip"

    @property
    def ranker_names(self) -> list[str]:
        if self.strategy == "ral":
            return self.agent.rankers
        if self.strategy == "ral-plus":
            return [name for name in self.agent.plus_rankers if name != "variance"]
        return [] if self.has_agent or self.strategy in ("random", CEILING) else [self.strategy]

    @property
    def episode_count(self) -> int:
        return self.episodes if self.has_agent else 1

    def in_effect(self) -> dict[str, Any]:
        """The settings without the sections that this strategy never reads."""
        unread: dict[str, Any] = {"rankers": set(RankersConfig.model_fields) - set(self.ranker_names)}
        if not self.has_agent:
            unread |= {"agent": True, "episodes": True}
        return self.model_dump(mode="json", exclude=unread)


class Variant(Protocol):
    """A strategy under a new name, with the settings in which it differs from the rest of the sweep."""

    strategy: StrategyName


class Experiment(Protocol):
    output: str = Field(description="Folder or `s3://` address of the results; by default `runs/NAME`")
    datasets: list[DatasetConfig] = Field(
        min_length=1, description="Built-in names, files, folders or mappings"
    )
    strategies: Annotated[list[str], Distinct] = Field(
        ["ral-plus", "random"], description="Built-in strategies, variants or `module:Class` rankers"
    )
    variants: dict[str, dict[str, JsonValue]] = Field({}, description="Named strategies with own settings")
    seeds: Annotated[list[NonNegativeInt], Distinct] = Field(
        [0, 1, 2], min_length=1, description="One trial each"
    )
    update_sizes: Annotated[list[PositiveInt], Distinct] = Field(
        [50], min_length=1, description="Labels a round, for the strategies without an agent"
    )
    ceiling: bool = Field(False, description="Also train on each whole pool, with the first seed")
    data: DataConfig = DataConfig()
    resources: ResourcesConfig = ResourcesConfig()

    def method(self, name: str) -> Method:
        shared = self.model_dump(include=set(Protocol.model_fields))
        return Method.model_validate(merge(shared, self.variants.get(name, {"strategy": name})))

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
            _known(name, "strategy", [*STRATEGIES, *self.variants])
        return self
