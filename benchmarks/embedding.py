"""Times the default encoder in fp32, as release 0.1.0 ran it, and with today's defaults, on the same tokens.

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


def main():
    torch.set_num_threads(1)
    for name, count in TEXTS.items():
        corpus = load_corpus(dataset_at(Path(sys.argv[1], name), {}), DataConfig())
        texts, seconds = corpus.splits["pool"].texts[:count].to_pylist(), {"fp32": [], "auto": []}
        for precision in [*seconds] * (1 + REPEATS):  # the first pass loads the model
            [feature] = Embeddings.of(ClassifierConfig(max_length=128, precision=precision))
            started = time.perf_counter()
            feature.compute(texts)
            seconds[precision].append(time.perf_counter() - started)
        before, now = (count / np.median(times[1:]) for times in seconds.values())
        print(f"{name}: {before:.0f} texts a second in fp32, {now:.0f} by default, {now / before:.2f}x")


if __name__ == "__main__":
    main()
