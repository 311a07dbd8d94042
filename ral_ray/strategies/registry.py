"""Finds a strategy's class, and completes its settings from those of the components that it uses."""

from collections.abc import Collection
from typing import Any

from ral_ray.classifiers import CLASSIFIERS
from ral_ray.classifiers.base import Classifier, Estimator
from ral_ray.config.parsing import validate
from ral_ray.config.section import Section, merge
from ral_ray.config.trial import Method, TrialConfig
from ral_ray.errors import UserError
from ral_ray.rankers import RANKERS
from ral_ray.rankers.base import Ranker
from ral_ray.rankers.ensemble import ranker_class
from ral_ray.strategies import OWN_STRATEGIES, STRATEGIES
from ral_ray.strategies.base import QueryStrategy, SingleRanker
from ral_ray.util.plugins import is_plugin, load_class, require_known, suggest


def strategy_class(name: str) -> type[QueryStrategy]:
    require_known(name, "strategy", STRATEGIES)
    found = load_class(name, RANKERS | OWN_STRATEGIES)
    if not (isinstance(found, type) and issubclass(found, Ranker | QueryStrategy)):
        raise UserError(f"'{name}' is no subclass of Ranker or QueryStrategy")
    return found if issubclass(found, QueryStrategy) else SingleRanker


def resolve(method: Method) -> Method:
    """Fills in the defaults of the strategy and its rankers, and drops the settings of all others."""
    strategy, given = strategy_class(method.strategy), method.model_dump()
    own = _complete(strategy.Settings, given["agent"], "agent.")
    names = [method.strategy] if strategy is SingleRanker else strategy.ranker_names(own)
    rankers = {
        name: _complete(ranker_class(name).Settings, given["rankers"].get(name, {}), f"rankers.{name}.")
        for name in names
    }
    _check_classifiers(method)
    completed: dict[str, Any] = {
        "agent": own.model_dump(),
        "rankers": {name: each.model_dump() for name, each in rankers.items()},
    }
    completed |= {"episodes": method.episodes if strategy.is_agent else 1}
    method = Method.model_validate(given | completed)
    return method.model_copy(update={"unread": _unread(method)})


def plugins_of(method: Method) -> list[str]:
    names = (method.strategy, *method.ranker_names, *(classifier.kind for classifier in method.classifiers))
    return [name for name in dict.fromkeys(names) if is_plugin(name)]


def check_keys(method: TrialConfig, strategies: Collection[str], prefix: str = "") -> None:
    """Refuses a mistyped key, which `resolve` would drop. Those of any built-in component are allowed."""
    sections = {name: strategy_class(name).Settings for name in (*OWN_STRATEGIES, *strategies)}
    known = {key for section in sections.values() for key in section.model_fields}
    for key in method.agent.model_dump().keys() - known:
        raise UserError(f"unknown key '{prefix}agent.{key}'; {suggest(key, known)}")
    for name, settings in method.rankers.model_dump().items():
        validate(ranker_class(name).Settings, settings, f"{prefix}rankers.{name}.")


def _complete(section: type[Section], given: dict[str, Any], prefix: str) -> Section:
    fields = section.model_fields
    defaults = {key: field.default for key, field in fields.items() if isinstance(field.default, dict)}
    return validate(section, merge(defaults, {key: given[key] for key in given.keys() & fields}), prefix)


def _check_classifiers(method: Method) -> None:
    for kind in (classifier.kind for classifier in method.classifiers):
        require_known(kind, "classifier", CLASSIFIERS)
        found = load_class(kind, {}) if is_plugin(kind) else Estimator
        if not (isinstance(found, type) and issubclass(found, Classifier | Estimator)):
            raise UserError(f"'{kind}' is no subclass of ral_ray.classifiers.base.Classifier")


def borrowed_keys(method: Method) -> set[str]:
    """The classifier's settings that the strategy or its rankers read."""
    strategy, rankers = strategy_class(method.strategy), map(ranker_class, method.ranker_names)
    return {*strategy.classifier_keys, *(key for ranker in rankers for key in ranker.classifier_keys)}


def _unread(method: Method) -> list[str]:
    unread = [] if strategy_class(method.strategy).is_agent else ["episodes"]
    unread += [] if plugins_of(method) else ["options"]
    unread += [f"classifier.{key}" for key in sorted(method.classifier.unread_keys - borrowed_keys(method))]
    if method.final_classifier:
        unread += [f"final_classifier.{key}" for key in sorted(method.final_classifier.unread_keys)]
    return unread
