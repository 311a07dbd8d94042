"""Expands an experiment into its trials."""

import hashlib
import re
from itertools import product
from typing import Any

from ral_ray.config.classifier import PretrainedConfig
from ral_ray.config.section import Section
from ral_ray.config.trial import Method
from ral_ray.errors import UserError
from ral_ray.experiment.config import CEILING, Experiment
from ral_ray.strategies.registry import strategy_class


class Trial(Section):
    dataset: str
    strategy: str  # as named in the results: a variant keeps its own name
    update_size: int | None  # none for an agent or a ceiling
    seed: int
    method: Method
    origin: dict[str, str] = {}  # the revision of each model, plug-in, policy and method that it uses

    @property
    def name(self) -> str:
        size = f"-u{self.update_size}" if self.update_size else ""
        return f"{self.dataset}/{self.strategy}{size}/seed{self.seed}"

    @property
    def folder(self) -> str:
        """A path that any file system accepts, and that no other trial has."""
        size = f"_u{self.update_size}" if self.update_size else ""
        return f"trials/{slug(self.dataset)}/{slug(self.strategy)}{size}_seed{self.seed}"

    @property
    def is_ceiling(self) -> bool:
        return self.strategy == CEILING

    @property
    def policy_source(self) -> "Trial | None":
        """The trial of the same sweep whose final policy this one starts from."""
        if (source := getattr(self.method.agent, "transfer_from", None)) is None:
            return None
        return self.model_copy(update={"dataset": source, "strategy": self.method.strategy})

    @property
    def pinned_method(self) -> Method:
        """With each model at the revision that the trial began with."""
        settings = self.method.model_dump()
        for section in model_sections(settings):
            section["revision"] = self.origin.get(model_key(section), section["revision"])
        return Method.model_validate(settings)

    def labels_wanted(self, pool_size: int) -> int:
        """Per episode, the initial ones included."""
        return pool_size if self.is_ceiling else min(pool_size, self.method.initial_size + self.method.budget)


def plan_trials(experiment: Experiment) -> list[Trial]:
    """Seed by seed within each dataset, so that a sweep cut short still holds whole comparisons."""
    trials, methods = [], {name: experiment.method(name) for name in experiment.strategies}
    for dataset in experiment.datasets:
        for seed, (strategy, method) in product(experiment.seeds, methods.items()):
            if getattr(method.agent, "transfer_from", None) == dataset.name:
                continue
            for size in [None] if strategy_class(method.strategy).is_agent else experiment.update_sizes:
                trials.append(
                    Trial(dataset=dataset.name, strategy=strategy, update_size=size, seed=seed, method=method)
                )
        if experiment.ceiling:
            seed, method = min(experiment.seeds), experiment.method(CEILING)
            trials.append(
                Trial(dataset=dataset.name, strategy=CEILING, update_size=None, seed=seed, method=method)
            )
    _check_transfers(trials)
    return trials


def model_sections(settings: dict[str, Any]) -> list[dict[str, Any]]:
    """The parts of a method's settings that name a pretrained model."""
    sections = [settings["classifier"], settings["final_classifier"] or {}, *settings["rankers"].values()]
    return [section for section in sections if {"model", "revision"} <= section.keys()]


def model_key(section: dict[str, Any]) -> str:
    return f"model {PretrainedConfig(model=section['model'], revision=section['revision']).source}"


def _check_transfers(trials: list[Trial]) -> None:
    sources = {trial.name for trial in trials if trial.policy_source is None}
    for trial in trials:
        if (source := trial.policy_source) and source.name not in sources:
            raise UserError(
                f"agent.transfer_from: set it in a variant, and include '{source.strategy}' "
                f"and the dataset '{source.dataset}' in the sweep"
            )
    if not trials:
        raise UserError("agent.transfer_from: there is no other dataset to transfer to")


def slug(name: str, plain: str = "[a-z0-9][a-z0-9.-]{0,60}") -> str:
    """Safe on any file system. A name that is not `plain` gets a hash, so that no two collide."""
    if re.fullmatch(plain, name):
        return name
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40]
    return f"{readable}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
