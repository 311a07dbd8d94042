"""Expands an experiment into its trials."""

import hashlib
import re
from itertools import product

from ral_ray.config.section import Section
from ral_ray.errors import UserError
from ral_ray.experiment.config import CEILING, Experiment, Method
from ral_ray.util.plugins import is_plugin


class Trial(Section):
    dataset: str
    strategy: str  # as named in the results: a variant keeps its own name
    update_size: int | None
    seed: int
    method: Method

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
        source = self.method.agent.transfer_from
        if source is None or not self.method.learns:
            return None
        return self.model_copy(update={"dataset": source, "strategy": self.method.strategy})

    def labels_to_buy(self, pool_size: int) -> int:
        """Per episode, the initial ones included."""
        return pool_size if self.is_ceiling else min(pool_size, self.method.initial_size + self.method.budget)


def plan_trials(experiment: Experiment) -> list[Trial]:
    """Seed by seed within each dataset, so that a sweep cut short still holds whole comparisons."""
    trials = []
    for dataset in experiment.datasets:
        for seed, strategy in product(experiment.seeds, experiment.strategies):
            method = experiment.method(strategy)
            if method.learns and method.agent.transfer_from == dataset.name:
                continue
            for size in [None] if method.has_agent else experiment.update_sizes:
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


def plugin_modules(experiment: Experiment) -> set[str]:
    """Top-level modules of the rankers and classifiers that are named as `module:Class`."""
    methods = [trial.method for trial in plan_trials(experiment)]
    names = {name for method in methods for name in method.ranker_names}
    names |= {classifier.kind for method in methods for classifier in method.classifiers}
    return {re.split("[.:]", name)[0] for name in names if is_plugin(name)}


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
