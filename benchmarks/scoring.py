"""Our side of the `pool-scoring` case: the trainer's own path, from texts with no cached tokens."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import torch

from ral_ray.classifiers.trainer import Trainer
from ral_ray.config.trial import Method
from ral_ray.corpus.load import dataset_at, load_corpus
from ral_ray.corpus.settings import DataConfig
from ral_ray.features.models import load_tokenizer
from ral_ray.features.pool import TextPool
from ral_ray.features.texts import Texts


def main(job):
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    files = Path("scored")
    files.mkdir()
    for split, name in {"train": "scored", "validation": "validation", "test": "test"}.items():
        (files / f"{split}.jsonl").symlink_to(Path(job["data"], f"{name}.jsonl"))
    corpus = load_corpus(dataset_at(files, {}), DataConfig())
    pool, validation = TextPool.of(corpus), corpus.splits["validation"].labels.toarray()
    trainer = Trainer(
        pool, Method(strategy="uncertainty", classifier=job["classifier"]), seed=0, validation=validation
    )
    # Only so that there is a model. It caches the tokens of one shard.
    last = np.array([len(corpus.splits["pool"]) - 1])
    trainer.fit(last, corpus.splits["pool"].labels[last].toarray(), np.random.default_rng(0))
    load_tokenizer(job["classifier"]["model"])
    rows = Texts(pool).rows("pool")
    assert len(rows) == job["scored"]
    started = time.perf_counter()
    trainer.outputs({"probabilities"}, rows, rows[:0])
    print(json.dumps({"seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
