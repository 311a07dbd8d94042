"""A task of pretraining: a random part of a corpus's training texts and labels, on which policies compete."""

import gc
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import cast

import numpy as np
import pyarrow as pa

from ral_ray.config.trial import Method
from ral_ray.experiment.pretraining.agent import Agent, Task
from ral_ray.experiment.pretraining.config import Pretraining
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.trials import Trial
from ral_ray.features.cache import ShardCache
from ral_ray.features.encoders import Embeddings
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import SHARD_SIZE, TextSet
from ral_ray.features.terms import TermCounts
from ral_ray.features.texts import Feature, Texts
from ral_ray.learner import ActiveLearner
from ral_ray.rankers.ensemble import ranker_class, ranker_settings
from ral_ray.strategies.ral_plus.strategy import RalPlus
from ral_ray.util.arrays import Labels, Rows
from ral_ray.util.streams import draw_seed, stream

HELD_OUT_SHARE = 1 / 3
MOST_LABELLED_SHARE = 0.5  # of a task's pool; beyond it there is little left to choose
LEAST_TEXTS = 60


@dataclass(frozen=True)
class Worker:
    """Runs the agent's tasks. On Ray, the agent and the datasets are proxies for actors."""

    config: Pretraining
    agent: Agent
    datasets: dict[str, Dataset]
    trials: list[Trial]  # one for each dataset

    def step(self) -> bool:
        """Whether there was a task left."""
        if (task := self.agent.next_task()) is not None:
            self.agent.hear(task.number, self.areas(task))
            gc.collect()  # a task's learner holds its kernels in reference cycles
        return task is not None

    def areas(self, task: Task) -> list[float]:
        """All policies start from the same labelled texts, and draw the same random numbers."""
        rng = stream(self.config.seed, "task", task.number)
        method = next(trial for trial in self.trials if trial.corpus == task.corpus).pinned_method
        pool, gold, held_out = self._draw(self.datasets[task.corpus], method, rng)
        scale = min(1, MOST_LABELLED_SHARE * len(gold) / self.config.sizes[-1])
        sizes = np.unique(np.ceil(scale * np.array(self.config.sizes)).astype(int)).tolist()
        agent = method.agent.model_copy(update={"window": sizes[-1], "learn": False})
        method = method.model_copy(update={"initial_size": sizes[0], "budget": len(gold), "agent": agent})
        learner = ActiveLearner(pool, method, draw_seed(rng), held_out)
        strategy = cast(RalPlus, learner.strategy)
        strategy.keep_kernel()

        def label(count: int) -> float:
            rows = learner.query(count).rows
            return learner.update(rows, gold[rows])[0].validation_f1

        label(sizes[0])
        start, fitted, areas = learner.state(), learner.trainer.state(), list[float]()
        for policy in task.policies:
            learner.restore(start)
            learner.trainer.restore(fitted)
            strategy.weights = policy
            areas.append(fmean(map(label, np.diff(sizes).tolist())))
        return areas

    def _draw(
        self, dataset: Dataset, method: Method, rng: np.random.Generator
    ) -> tuple[TextPool, Labels, Labels]:
        """A pool with held-out texts as its validation split, and the gold labels of both."""
        whole = Texts(dataset.pool)
        gold = dataset.oracle.annotate(whole.rows("pool"))[1]
        labels = rng.permutation(np.flatnonzero(gold.any(0)))
        # A text goes with its last label, as when rare labels are filtered. Enough must be left.
        for count in range(min(self.config.task_labels, len(labels)), len(labels) + 1):
            if len(rows := np.flatnonzero(gold[:, labels[:count]].any(1) | ~gold.any(1))) >= LEAST_TEXTS:
                break
        labels = np.sort(labels[:count])
        rows = rng.permutation(rows)[: int(self.config.task_texts * rng.uniform(0.7, 1))]
        held_out, pool = np.split(rows, [int(HELD_OUT_SHARE * len(rows))])
        features: list[Feature] = [*Embeddings.of(method.classifier), TermCounts()]
        for name in method.ranker_names:
            features += ranker_class(name).pool_features(ranker_settings(name, method), method.classifier)
        part = _part_of(whole, {"pool": pool, "validation": held_out, "label_names": labels}, features)
        return part, gold[np.ix_(pool, labels)], gold[np.ix_(held_out, labels)]


def _part_of(whole: Texts, parts: dict[TextSet, Rows], features: list[Feature]) -> TextPool:
    """A pool in memory that takes these features from the whole, so that nothing is embedded again."""
    source: dict[TextSet, TextSet] = {"pool": "pool", "validation": "pool", "label_names": "label_names"}
    texts = {
        name: pa.array(whole.read(source[name], rows), pa.large_string()) for name, rows in parts.items()
    }
    keys = [whole.label_keys[label] for label in parts["label_names"]]
    pool = TextPool(texts, keys, partial(ShardCache, on_disk=False))
    for feature in features:
        for name, rows in parts.items():
            values = whole.features(feature, source[name], rows)
            for start in range(0, len(rows), SHARD_SIZE):
                shard = values.slice(start, SHARD_SIZE).combine_chunks()
                pool.keep_features(feature.key, name, start + np.arange(len(shard)), shard)
    return pool
