"""Times the default encoder on the same tokens in each number format that this CPU offers.

python -m benchmarks.embedding DATA
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch

from ral_ray.config.classifier import ClassifierConfig
from ral_ray.corpus.load import dataset_at, load_corpus
from ral_ray.corpus.settings import DataConfig
from ral_ray.features.encoders import Embeddings

TEXTS = {"hallmarks": 96, "cooking": 512}  # long ones and short ones
REPEATS = 3
FORMATS = {"fp32": {"precision": "fp32"}, "bf16 or else fp32": {"int8": False}, "default": {}}


def main():
    torch.set_num_threads(1)
    for name, count in TEXTS.items():
        corpus = load_corpus(dataset_at(Path(sys.argv[1], name), {}), DataConfig())
        texts, seconds = corpus.splits["pool"].texts[:count].to_pylist(), {way: [] for way in FORMATS}
        for way in [*FORMATS] * (1 + REPEATS):  # the first pass loads the model
            [feature] = Embeddings.of(ClassifierConfig(max_length=128, **FORMATS[way]))
            started = time.perf_counter()
            feature.compute(texts)
            seconds[way].append(time.perf_counter() - started)
        for way, times in seconds.items():
            print(f"{name}, {way}: {count / np.median(times[1:]):.0f} texts a second")


if __name__ == "__main__":
    main()
