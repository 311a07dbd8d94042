"""Expands an experiment into its trials."""

import hashlib
import json
import re
from functools import partial
from itertools import product
from typing import Any

from ral_ray.config.classifier import PretrainedConfig
from ral_ray.config.section import Section, flatten, merge, nest
from ral_ray.config.trial import Method
from ral_ray.corpus.settings import DataConfig
from ral_ray.errors import UserError
from ral_ray.experiment.config import CEILING, Cell, Experiment
from ral_ray.strategies.registry import strategy_class

USUAL_ROUND = 50  # labels, for an agent that has no `window`


class Trial(Section):
    dataset: str
    strategy: str  # as named in the results: a variant keeps its own name
    update_size: int | None  # none for an agent or a ceiling
    seed: int
    method: Method
    cell: Cell = {}  # its values in the grid, without the keys that change nothing in it
    chosen: dict[str, dict[str, Any]] = {}  # the classifiers' settings that were left to the data and model
    origin: dict[str, str] = {}  # the revision of each model, plug-in, policy and method that it uses

    @property
    def name(self) -> str:
        size = f"-u{self.update_size}" if self.update_size else ""
        cell = f"{self.cell_name}/" if self.cell else ""
        return f"{self.dataset}/{self.strategy}{size}/{cell}seed{self.seed}"

    @property
    def folder(self) -> str:
        """A path that any file system accepts, and that no other trial has."""
        size = f"_u{self.update_size}" if self.update_size else ""
        cell = f"{slug(self.cell_name)}/" if self.cell else ""
        return f"trials/{slug(self.dataset)}/{cell}{slug(self.strategy)}{size}_seed{self.seed}"

    @property
    def cell_name(self) -> str:
        return spell(self.cell)

    @property
    def corpus(self) -> str:
        """The name of its dataset as read: a grid over `data` makes several corpora of one dataset."""
        return f"{self.dataset} [{spell(self._data_cell)}]" if self._data_cell else self.dataset

    def data(self, shared: DataConfig) -> DataConfig:
        return DataConfig.model_validate(merge(shared.model_dump(), nest(self._data_cell).get("data", {})))

    @property
    def _data_cell(self) -> Cell:
        return {key: value for key, value in self.cell.items() if key.partition(".")[0] == "data"}

    @property
    def is_ceiling(self) -> bool:
        return self.strategy == CEILING

    @property
    def policy_source(self) -> "Trial | None":
        """The trial of the same sweep whose final policy this one starts from."""
        dataset, strategy = (getattr(self.method.agent, key, None) for key in ("transfer_from", "learned_by"))
        if not (dataset or strategy):
            return None
        source = {"dataset": dataset or self.dataset, "strategy": strategy or self.method.strategy}
        # Seeds swap policies in pairs, so that adding seeds changes no trial's source.
        return self.model_copy(update=source | {"seed": self.seed ^ bool(strategy)})

    @property
    def pinned_method(self) -> Method:
        """With what was chosen for it, and each model at the revision that the trial began with."""
        settings = merge(self.method.model_dump(), self.chosen)
        for section in model_sections(settings):
            section["revision"] = self.origin.get(model_key(section), section["revision"])
        return Method.model_validate(settings)

    @property
    def arm(self) -> tuple[str, str, str]:
        """The same for trials that differ only in seed or update size."""
        return self.corpus, self.strategy, self.cell_name

    @property
    def round_size(self) -> int:
        """The labels of a round. An agent may take fewer."""
        return self.update_size or getattr(self.method.agent, "window", USUAL_ROUND)

    def labels_wanted(self, pool_size: int) -> int:
        """Per episode, the initial ones included."""
        return pool_size if self.is_ceiling else min(pool_size, self.method.initial_size + self.method.budget)


def plan_trials(experiment: Experiment) -> list[Trial]:
    """Seed by seed within each dataset, so that a sweep cut short still holds whole comparisons."""
    trials = []
    arms = _arms(experiment, [*experiment.strategies, *([CEILING] if experiment.ceiling else [])])
    for dataset in experiment.datasets:
        ceilings = [(min(experiment.seeds), arm) for arm in arms if arm[0] == CEILING]
        learners = product(experiment.seeds, [arm for arm in arms if arm[0] != CEILING])
        for seed, (name, method, cell) in (*learners, *ceilings):
            if getattr(method.agent, "transfer_from", None) == dataset.name:
                continue
            trial = partial(Trial, dataset=dataset.name, strategy=name, seed=seed, method=method, cell=cell)
            fixed_size = name != CEILING and not strategy_class(method.strategy).is_agent
            trials += [
                trial(update_size=size) for size in (experiment.update_sizes if fixed_size else [None])
            ]
    _check_transfers(trials)
    return trials


def one_of_each_arm(trials: list[Trial]) -> list[Trial]:
    return list({trial.arm: trial for trial in trials}.values())


def spell(cell: Cell) -> str:
    compact = partial(json.dumps, separators=(",", ":"), sort_keys=True)
    return ",".join(f"{key}={each if isinstance(each, str) else compact(each)}" for key, each in cell.items())


def _arms(experiment: Experiment, strategies: list[str]) -> list[tuple[str, Method, Cell]]:
    """Each strategy in each cell, but only once for cells that differ in keys that it does not read."""
    arms = {}
    for cell in experiment.cells():
        settings = experiment.at(cell)
        if cell:
            settings.check_keys()
        for name in strategies:
            method = settings.method(name)
            read = method.in_effect() | flatten(settings.data.model_dump(), "data.")
            own = _part_read(cell, read, fixed=flatten(experiment.variants.get(name, {})))
            arms[name, spell(own)] = name, method, own
    for key in experiment.grid:
        if not any(key in cell for _, _, cell in arms.values()):
            raise UserError(f"grid: {key} changes nothing in any strategy of this sweep")
    return list(arms.values())


def _part_read(cell: Cell, read: dict[str, Any], fixed: dict[str, Any]) -> Cell:
    """Values are taken as checked, so that 1 and 1.0 name the same trial."""

    def counts(key: str) -> bool:
        return key not in fixed and any(f"{other}.".startswith(f"{key}.") for other in read)

    return {
        key: read.get(key, value)
        for key, value in cell.items()
        if any(map(counts, flatten({key: value}) or [key]))
    }


def model_sections(settings: dict[str, Any]) -> list[dict[str, Any]]:
    """The parts of a method's settings that name a pretrained model."""
    sections = [settings["classifier"], settings["final_classifier"] or {}, *settings["rankers"].values()]
    sections += [other for section in sections for other in section.get("more_models", [])]
    return [section for section in sections if {"model", "revision"} <= section.keys()]


def model_key(section: dict[str, Any]) -> str:
    return f"model {PretrainedConfig(model=section['model'], revision=section['revision']).source}"


def _check_transfers(trials: list[Trial]) -> None:
    sources = {
        each.name for each in trials if hasattr(each.method.agent, "policy") and not each.policy_source
    }
    for trial in trials:
        if (source := trial.policy_source) and source.name not in sources:
            if source.seed != trial.seed:
                raise UserError(
                    f"agent.learned_by: {trial.name} starts from {source.name}, which the sweep must train "
                    "from scratch; set it in a variant, and give seeds in pairs: 0 and 1, 2 and 3"
                )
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
