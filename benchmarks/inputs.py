"""Labelled files of any size, made from the hpo corpus."""

import json

import numpy as np

from ral_ray.corpus.load import dataset_at, load_corpus
from ral_ray.corpus.settings import DataConfig


class Inputs:
    def __init__(self, folder):
        pool = load_corpus(dataset_at("hpo", {}), DataConfig(min_label_count=50)).splits["pool"]
        self._folder, self._texts, self._labels = folder, pool.texts.to_pylist(), pool.labels.tolil().rows

    def text(self, number, parts=1):
        """The number keeps it from being dropped as a repeat."""
        return " ".join(
            [*(self._texts[(number + at) % len(self._texts)] for at in range(parts)), str(number)]
        )

    def corpus(self, count, parts=1, splitting=1):
        """One file with no splits. Each of hpo's 89 labels is split at random into `splitting`."""
        file, rng = self._folder / f"texts-{count}-{parts}-{splitting}.jsonl", np.random.default_rng(0)
        rows = (
            {
                "text": self.text(n, parts),
                "labels": [f"{c}-{draw}" for c in self._labels[n % len(self._labels)]],
            }
            for n, draw in enumerate(rng.integers(splitting, size=count))
        )
        return file if file.exists() else write_lines(file, rows)


def write_lines(file, rows):
    with file.open("w") as lines:
        lines.writelines(f"{json.dumps(row)}\n" for row in rows)
    return file
