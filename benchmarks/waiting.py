"""A plug-in classifier that only waits, so that a few cores can stand in for many GPUs."""

import os
import time
from pathlib import Path

import numpy as np

from ral_ray.classifiers.base import Classifier, Training


class Waiting(Classifier):
    def fit(self, rows, labels, validation, rng):
        options, started = self.context.settings.options, time.time()
        time.sleep(options["seconds"] * rng.uniform(0.5, 1.5))
        with Path(options["fits"]).open("a") as fits:
            fits.write(f"{os.getpid()},{started},{time.time()}\n")
        self.shares = labels.mean(0)
        return Training()

    def predict(self, split, rows):
        return np.tile(self.shares, (len(rows), 1))

    def represent(self, rows):
        return np.zeros((len(rows), 1))

    def state(self):
        return {"shares": self.shares}

    def restore(self, state):
        self.shares = state["shares"]
