"""Works out the cores and GPUs that each trial of a sweep asks for, and whether a node can give them."""

import math
from dataclasses import dataclass

from ral_ray.experiment.config import ResourcesConfig
from ral_ray.experiment.trials import Trial

Node = dict[str, float]

FROZEN_GPU_SHARE = 0.25  # it only embeds the texts, once


@dataclass(frozen=True)
class Demand:
    """The same for every trial of a sweep, so that any trial can take over the actors of any other."""

    cpus: int
    gpus: dict[str, float]  # by role

    @property
    def gpu_groups(self) -> list[dict[str, float]]:
        """The roles that use GPUs, grouped so that fractions share a device."""
        groups: list[dict[str, float]] = []
        for role, share in self.gpus.items():
            if share:
                group = next((group for group in groups if sum(group.values()) + share <= 1 + 1e-9), None)
                if group is None:
                    groups.append(group := {})
                group[role] = share
        return groups

    @property
    def total_gpus(self) -> float:
        return round(sum(self.gpus.values()), 4)

    def fits(self, node: Node) -> bool:
        return node.get("CPU", 0) >= self.cpus and node.get("GPU", 0) >= max(
            self.total_gpus, len(self.gpu_groups)
        )

    def __str__(self) -> str:
        return describe({"CPU": self.cpus, "GPU": self.total_gpus})


def describe(node: Node) -> str:
    return f"{node.get('CPU', 0):g} CPU and {node.get('GPU', 0):g} GPU"


def trial_demand(resources: ResourcesConfig, trials: list[Trial], nodes: list[Node]) -> Demand:
    """Fills in what the config leaves open so that the nodes are used in full."""
    frozen = all(classifier.kind == "frozen" for trial in trials for classifier in trial.method.classifiers)
    rankers = max(len(trial.method.ranker_names) for trial in trials)
    share = (FROZEN_GPU_SHARE if frozen else 1.0) if any(node.get("GPU") for node in nodes) else 0.0
    if resources.trainer_gpus == 0:
        share = 0.0
    ranker_gpus = resources.ranker_gpus
    if ranker_gpus is None:
        ranker_gpus = math.floor(100 * share / 2 / max(rankers, 1)) / 100
    trainer_gpus = resources.trainer_gpus
    if trainer_gpus is None:
        trainer_gpus = round(share - rankers * ranker_gpus, 2) if resources.ranker_gpus is None else share
    gpus = {"trainer": trainer_gpus} | {f"ranker{slot}": ranker_gpus for slot in range(rankers)}
    # Training on a CPU rounds differently with each number of threads, so there it is never guessed.
    spare = _cores_each(nodes, len(trials)) if frozen and not share else 1
    return Demand(resources.cpus or spare, gpus)


def _cores_each(nodes: list[Node], trial_count: int) -> int:
    cores = [node["CPU"] for node in nodes if node.get("CPU")] or [1]
    return max(1, int(min(*cores, sum(cores) // trial_count)))
