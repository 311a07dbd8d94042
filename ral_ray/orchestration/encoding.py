"""Encoder actors fill the feature cache for all trials, over all GPUs at once, and then give them back."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import ray

from ral_ray.errors import TrialError
from ral_ray.experiment.config import ResourcesConfig
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.trials import Trial
from ral_ray.features.encoders import Embeddings
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import SHARD_SIZE, WORKING_SET, TextSet, shards_holding
from ral_ray.features.texts import Feature, Texts
from ral_ray.orchestration.actors import Actor, fetch, may_pass
from ral_ray.orchestration.cluster import live_nodes
from ral_ray.orchestration.demand import TRAINER_BYTES, room_for, uses_gpus
from ral_ray.rankers.ensemble import ranker_class, ranker_settings
from ral_ray.strategies.registry import borrowed_keys, strategy_class

Shard = tuple[TextPool, Feature, TextSet, int]  # with its number

SHARDS_PER_ENCODER = 4  # fewer would not pay for loading the model


def fill_cache(
    trials: list[Trial], datasets: dict[str, Dataset], resources: ResourcesConfig, say: Callable[[str], None]
) -> None:
    """What an encoder leaves undone, because it died or failed, is left to the trials that need it."""
    if not (shards := deque(_missing(trials, datasets))):
        return
    nodes = live_nodes()
    gpus, cores = uses_gpus(resources, nodes), resources.cpus or 1
    room = room_for({"CPU": cores} | ({"GPU": 1} if gpus else {"memory": TRAINER_BYTES}), nodes)
    options = Actor.options(num_cpus=cores, num_gpus=int(gpus))  # type: ignore[attr-defined]
    encoders = [options.remote(cores) for _ in range(min(room, -(-len(shards) // SHARDS_PER_ENCODER)))]
    if len(encoders) > 1:
        say(f"Filling the feature cache with {len(encoders)} encoders; later runs will reuse it")
    try:
        # Another job may hold some of the cluster, so those that do not start are not waited for.
        starting = {(each.prove_gpu if gpus else each.__ray_ready__).remote(): each for each in encoders}
        busy: dict[Any, Any] = {}
        while busy or (starting and shards):
            ended, _ = ray.wait([*busy, *starting], timeout=None if busy else resources.wait_seconds)
            if not ended:
                return
            encoder = (busy if ended[0] in busy else starting).pop(ended[0])
            if _succeeded(ended[0]) and shards:
                busy[encoder.hold.remote(print, _encode, *shards.popleft())] = encoder
    finally:
        for encoder in encoders:
            ray.kill(encoder)


def _succeeded(call: Any) -> bool:
    try:
        fetch(call)
    except Exception as error:
        if not (isinstance(error, TrialError) or may_pass(error)):
            raise
        return False
    return True


def _encode(pool: TextPool, feature: Feature, split: TextSet, number: int) -> None:
    Texts(pool).prepare(feature, split, np.array([number * SHARD_SIZE]))


def _missing(trials: list[Trial], datasets: dict[str, Dataset]) -> Iterator[Shard]:
    wanted: dict[tuple[str, str, TextSet], tuple[TextPool, Feature, TextSet, int]] = {}
    alike = {(trial.corpus, trial.is_ceiling, trial.method.model_dump_json()): trial for trial in trials}
    for trial in alike.values():
        pool = datasets[trial.corpus].pool
        for feature, split, count in _needs(trial, pool.outline().sizes):
            if count > wanted.get(key := (trial.corpus, feature.key, split), (0,))[-1]:
                wanted[key] = pool, feature, split, count
    for pool, feature, split, count in wanted.values():
        for number in pool.missing_shards(feature.key, split, shards_holding(np.arange(count))[0]):
            yield pool, feature, split, number


def _needs(trial: Trial, sizes: dict[TextSet, int]) -> Iterator[tuple[Feature, TextSet, int]]:
    method = trial.pinned_method
    rankers = {name: ranker_class(name) for name in method.ranker_names}
    for name, ranker in rankers.items():
        settings = ranker_settings(name, method)
        yield from (
            (each, "pool", sizes["pool"]) for each in ranker.pool_features(settings, method.classifier)
        )
    scans = strategy_class(method.strategy).scans_pool and any(ranker.needs for ranker in rankers.values())
    rows = sizes["pool"] if scans or trial.is_ceiling else min(sizes["pool"], WORKING_SET)
    for classifier in method.classifiers:
        if classifier.fits_kernel or (classifier is method.classifier and "kernel" in borrowed_keys(method)):
            splits: list[TextSet] = list(sizes) if classifier.fits_kernel else ["pool", "label_names"]
            for each, split in product(Embeddings.of(classifier), splits):
                yield each, split, rows if split == "pool" else sizes[split]
