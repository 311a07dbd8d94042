"""Puts several fine-tuning trials on one GPU, which each would leave idle while it selects or saves."""

import math
from dataclasses import replace

import pynvml
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ral_ray.config.classifier import ClassifierConfig
from ral_ray.experiment.config import ResourcesConfig
from ral_ray.experiment.trials import Trial
from ral_ray.features.usage import model_file
from ral_ray.orchestration.demand import Demand, Node

MOST_TRIALS_PER_GPU = 8
CONTEXT_BYTES = 2**30  # CUDA's own, which torch does not count
SCORING_BYTES = 2 * 2**30  # a batch that is scored, and the libraries' workspaces
WEIGHT_BYTES = 28  # the weight, its gradient, Adam's moments, the best and the last round's, and casts
# For each token and hidden unit of a layer, in a graph's pool and in its rehearsal's. This is for fp32,
# which a GPU without bf16 uses whatever the settings say.
ACTIVATION_BYTES = 128


def trainer_bytes(classifier: ClassifierConfig) -> float:
    """An upper estimate of the GPU memory that fine-tuning takes. Infinite if the network is unknown."""
    if classifier.kind != "finetune":
        return math.inf
    config = model_file(classifier.source, "config.json")
    width = config.get("hidden_size") or config.get("dim")
    layers = config.get("num_hidden_layers") or config.get("n_layers")
    if not (width and layers and "vocab_size" in config):
        return math.inf
    weights = width * (config["vocab_size"] + 12 * layers * width)
    activations = classifier.batch_size * classifier.max_length * layers * width
    return CONTEXT_BYTES + SCORING_BYTES + WEIGHT_BYTES * weights + ACTIVATION_BYTES * activations


def sharing_gpus(
    demands: list[Demand], trials: list[Trial], resources: ResourcesConfig, nodes: list[Node], free: float
) -> list[Demand]:
    """Divides the whole GPUs that trainers have by default. `free` is the least free memory of any GPU.

    Ray fills one GPU before it turns to the next, so they are divided no further than all can be filled.
    """
    nodes = [node for node in nodes if node.get("GPU")]
    sizes: dict[str, float] = {}
    divisible: dict[int, float] = {}
    for index, (demand, trial) in enumerate(zip(demands, trials, strict=True)):
        if resources.trainer_gpus is None and demand.gpu_groups == [{"trainer": 1}]:
            if (key := trial.corpus + trial.method.model_dump_json()) not in sizes:
                trained = [each for each in trial.pinned_method.classifiers if each.kind != "frozen"]
                sizes[key] = max(map(trainer_bytes, trained))
            divisible[index] = sizes[key]
    at_once = min(len(divisible), resources.max_concurrent or math.inf)
    shared = list(demands)
    for index, size in divisible.items():
        demand = demands[index]
        per_gpu = min(
            MOST_TRIALS_PER_GPU,
            free / size,
            at_once / sum(node["GPU"] for node in nodes),
            *(node.get("CPU", 0) / demand.cpus / node["GPU"] for node in nodes),
            *(node.get("memory", math.inf) / demand.memory / node["GPU"] for node in nodes),
        )
        share = math.floor(1000 / max(1, int(per_gpu))) / 1000
        shared[index] = replace(demand, actors=demand.actors | {"trainer": share})
    return shared


def least_free_gpu_memory() -> float:
    """In bytes, over the cluster's GPUs. Zero if one cannot be asked, and then none is shared."""
    asked = [
        _free_here.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)).remote()
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU")
    ]
    try:
        return min(ray.get(asked), default=0)
    except ray.exceptions.RayError:
        return 0


@ray.remote(num_cpus=0, max_retries=0)
def _free_here() -> int:
    """Asks the driver, which takes no memory and no start of CUDA."""
    try:
        pynvml.nvmlInit()
        devices = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        return min(pynvml.nvmlDeviceGetMemoryInfo(device).free for device in devices)
    except pynvml.NVMLError:  # raised, Ray would print a traceback for every node but the first
        return 0
