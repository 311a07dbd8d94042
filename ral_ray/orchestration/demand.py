"""Works out the processes, cores, GPU shares and memory that each trial asks for."""

import math
from dataclasses import dataclass, replace

from ral_ray.experiment.config import ResourcesConfig
from ral_ray.experiment.trials import Trial
from ral_ray.rankers.ensemble import ranker_class
from ral_ray.strategies.agent import LearningAgent
from ral_ray.strategies.registry import strategy_class
from ral_ray.util.plugins import is_plugin

Node = dict[str, float]

PROCESS_BYTES = 2**29  # a process with torch, or with the kernel classifier on a pool of 20,000
TRAINER_BYTES = 3 * PROCESS_BYTES  # a process that also holds a transformer and its optimiser


@dataclass(frozen=True)
class Demand:
    cpus: int
    actors: dict[str, float]  # the GPU share of each role that has an actor; the others run in the trial
    memory: int  # an estimate, in bytes

    @property
    def gpu_groups(self) -> list[dict[str, float]]:
        """The roles that use GPUs, grouped so that fractions share a device."""
        groups: list[dict[str, float]] = []
        for role, share in self.actors.items():
            if share:
                group = next((group for group in groups if sum(group.values()) + share <= 1 + 1e-9), None)
                if group is None:
                    groups.append(group := {})
                group[role] = share
        return groups

    @property
    def total_gpus(self) -> float:
        return round(sum(self.actors.values()), 4)

    @property
    def bundles(self) -> list[Node]:
        """The first has the cores and memory of the whole trial; each later one, a group of GPU shares."""
        first: Node = {"CPU": self.cpus} | ({"memory": self.memory} if self.memory else {})
        return [first, *({"GPU": round(sum(group.values()), 4)} for group in self.gpu_groups)]

    def room(self, nodes: list[Node]) -> int:
        """For this many such trials at a time."""
        fitting = list(filter(self.fits, nodes))
        return room_for({"CPU": self.cpus, "GPU": self.total_gpus, "memory": self.memory}, fitting)

    def fits(self, node: Node) -> bool:
        gpus = max(self.total_gpus, len(self.gpu_groups))
        return node.get("CPU", 0) >= self.cpus and node.get("GPU", 0) >= gpus

    def __str__(self) -> str:
        return describe({"CPU": self.cpus, "GPU": self.total_gpus})


def describe(node: Node) -> str:
    return f"{node.get('CPU', 0):g} CPU and {node.get('GPU', 0):g} GPU"


def room_for(each: Node, nodes: list[Node]) -> int:
    """How many of these fit at a time. Memory is an estimate, so a lack of it still leaves a node one."""

    def times(node: Node, kind: str) -> float:
        if kind == "memory":  # that of a node which is yet to join is not known
            return max(node.get(kind, math.inf) / each[kind], 1)
        return node.get(kind, 0) / each[kind]

    return sum(int(min(times(node, kind) for kind in each if each[kind]) + 1e-9) for node in nodes)


def uses_gpus(resources: ResourcesConfig, nodes: list[Node]) -> bool:
    return resources.trainer_gpus != 0 and any(node.get("GPU") for node in nodes)


def trial_demand(resources: ResourcesConfig, trial: Trial, nodes: list[Node]) -> Demand:
    """A role gets an actor if it may use a GPU, scores beside other rankers, or is a learning network."""
    method, on_gpus = trial.method, uses_gpus(resources, nodes)
    trains = not method.is_frozen
    rankers = _costly_rankers(trial)
    if len(method.ranker_names) == 1 and not resources.ranker_gpus:  # it has nothing to overlap with
        rankers = list(filter(is_plugin, rankers))
    actors = dict.fromkeys(rankers, resources.ranker_gpus or 0.0)
    if on_gpus and resources.ranker_gpus is None and (resources.trainer_gpus or 0) < 1:
        # ALPS gets its features from the encoder actors, and DAL's network is too small to need a GPU.
        plugins = list(filter(is_plugin, rankers))
        actors |= {name: math.floor((50 if trains else 25) / len(plugins)) / 100 for name in plugins}
    if trains:
        rest = round(1 - sum(actors.values()), 4)
        default = (rest if rest > 0 else 1.0) if on_gpus else 0.0
        actors = {"trainer": resources.trainer_gpus or default} | actors
    if issubclass(strategy_class(method.strategy), LearningAgent):
        actors["agent"] = 0.0
    memory = PROCESS_BYTES * (1 + len(actors)) + (TRAINER_BYTES - PROCESS_BYTES) * trains
    # The number of threads changes the rounding, so it is never guessed from the machine.
    return Demand(resources.cpus or 1, actors, memory)


def placed(demands: list[Demand], nodes: list[Node]) -> list[Demand]:
    """Memory is asked for only if it can run out before the cores do, and never more than a node has.

    Tune hands a process to the next trial only if both ask for the same, so asking can cost restarts.
    """
    known = [node for node in nodes if node.get("CPU") and "memory" in node]
    per_core = max(demand.memory / demand.cpus for demand in demands)
    if all(node["memory"] >= per_core * node["CPU"] for node in known):
        return [replace(demand, memory=0) for demand in demands]
    offers = [max((node["memory"] for node in known if demand.fits(node)), default=0) for demand in demands]
    return [
        replace(each, memory=int(min(each.memory, most))) for each, most in zip(demands, offers, strict=True)
    ]


def expected_cost(trial: Trial, demand: Demand) -> tuple[bool, bool, float]:
    """Only good for an order: fine-tuning, then a whole pool, then rounds times the parts at work."""
    method = trial.method
    labels_a_round = trial.round_size if trial.update_size else trial.round_size / 2  # an agent skips texts
    parts = 1 + len(demand.actors.keys() | set(_costly_rankers(trial)))
    return (
        "trainer" in demand.actors,
        trial.is_ceiling,
        method.episodes * method.budget / labels_a_round * parts,
    )


def start_order(trials: list[Trial], demands: list[Demand]) -> list[int]:
    """Long trials start first, so that none runs alone at the end. Like follows like, and gets its actors."""
    keys = [(expected_cost(*pair), list(pair[1].actors)) for pair in zip(trials, demands, strict=True)]
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=True)


def _costly_rankers(trial: Trial) -> list[str]:
    return [name for name in trial.method.ranker_names if is_plugin(name) or ranker_class(name).costly]
