"""The encoder actors, which fill the feature cache before the trials start."""

from collections import Counter

from small_runs import Run, settings

COUNTING = """
import os, time
from dataclasses import dataclass
import numpy as np, pyarrow as pa
from ral_ray.rankers.base import Ranker

@dataclass(frozen=True)
class Slow:
    key: str

    def compute(self, texts):
        with open(os.environ["COMPUTED"], "a") as log:
            print(self.key, len(texts), file=log)
        time.sleep(len(texts) / 250)  # so that one encoder is free while the other has a shard in hand
        return pa.table({"length": list(map(len, texts))})

class Lengths(Ranker):
    @classmethod
    def pool_features(cls, settings, classifier):
        return [Slow("a"), Slow("b")]

    def score(self, question, model, rng):
        return np.zeros(len(question.candidates))
"""


def test_no_shard_is_computed_twice(tmp_path):
    (tmp_path / "counting.py").write_text(COUNTING)
    environment = {"COMPUTED": str(tmp_path / "computed"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    config = settings(strategies=["counting:Lengths"], budget=0)
    run = Run(tmp_path, config, **environment, RAY_OVERRIDE_RESOURCES='{"CPU": 2}').finish()
    assert "with 2 encoders" in run.log
    computed = Counter((tmp_path / "computed").read_text().splitlines())
    assert computed == {"a 512": 1, "a 88": 1, "b 512": 1, "b 88": 1}
