"""The settings that shape a trial's result."""

from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, Field, JsonValue, NonNegativeInt, PositiveInt

from ral_ray.config.classifier import VERSION_1, ClassifierConfig
from ral_ray.config.section import Section, flatten, merge


class ComponentSettings(Section):
    """Takes any key, since the strategy or ranker that reads these settings defines and checks them."""

    model_config = ConfigDict(extra="allow")

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...


class SettingsByRanker(ComponentSettings):
    __pydantic_extra__: dict[str, ComponentSettings]


class TrialConfig(Section):
    """What a variant may override."""

    initial_size: PositiveInt = Field(100, description="Random texts labelled first")
    budget: NonNegativeInt = Field(1000, description="Texts labelled after the initial ones, per episode")
    episodes: PositiveInt = Field(1, description="Episodes of an agent; other strategies run one")
    classifier: ClassifierConfig = ClassifierConfig()
    final_classifier: ClassifierConfig | None = Field(
        None, description="Trained once, in the last round, in place of `classifier`"
    )
    rankers: SettingsByRanker = SettingsByRanker()
    agent: ComponentSettings = ComponentSettings()
    options: dict[str, JsonValue] = Field({}, description="Free-form settings for plug-ins")


class Method(TrialConfig):
    """A strategy with its settings, as `strategies.registry.resolve` completes them.

    `agent` then holds just the strategy's own keys, and `rankers` a section for each ranker that it uses.
    """

    strategy: str
    unread: list[str] = []  # the other keys that change nothing in this method

    @property
    def classifiers(self) -> list[ClassifierConfig]:
        return [self.classifier, *filter(None, [self.final_classifier])]

    @property
    def is_frozen(self) -> bool:
        """Whether it trains no network and no plug-in classifier, and so needs no trainer of its own."""
        return all(classifier.kind == "frozen" for classifier in self.classifiers)

    @property
    def ranker_names(self) -> list[str]:
        return list(self.rankers.model_dump())

    def in_effect(self) -> dict[str, Any]:
        """The settings that this method reads, by dotted key."""
        unread = tuple(f"{key}." for key in (*self.unread, "unread"))
        settings = flatten(self.model_dump(mode="json"))
        return {key: value for key, value in settings.items() if not f"{key}.".startswith(unread)}


def as_in_version_1(settings: dict[str, Any]) -> dict[str, Any]:
    """A trial's or sweep's settings, with what they leave open of the classifiers as release 0.1.0 had it."""
    keys = ["classifier", *(["final_classifier"] if settings.get("final_classifier") else [])]
    return merge(dict.fromkeys(keys, VERSION_1), settings)
