"""Times ral-ray and its peers in turn on the same work. docs/comparison.md describes the cases.

    python -m benchmarks.against_peer PEER_PYTHON [--long DATASET] [--cases A B] [--repeats 3]

Each case replaces its row in reports/benchmarks.csv. `--long` runs smaller cases on a corpus of long texts.
"""

import argparse
import json
import os
import tempfile
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from huggingface_hub import snapshot_download

from benchmarks.measure import RAL_RAY, measure
from benchmarks.shared_work import Peers, record
from ral_ray.config.classifier import ENGLISH_MODEL
from ral_ray.corpus.load import dataset_at, load_corpus
from ral_ray.corpus.settings import DataConfig

SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
FINETUNE_SWEEP = {"strategies": ["random", "entropy"], "seeds": [0, 1], "budget": 200, "update_sizes": [100]}
FROZEN_SWEEP = FINETUNE_SWEEP | {
    "strategies": ["random", "entropy", "margin"],
    "seeds": list(range(10)),
    "budget": 400,
}
FINETUNE_RUN = {"strategies": ["entropy"], "seeds": [0], "budget": 400, "update_sizes": [100]}


@dataclass(frozen=True)
class Size:
    cases: tuple[str, ...]
    caps: tuple[int, int, int]  # on the pool, validation and test texts
    finetuned_tokens: int
    frozen_tokens: int
    new_texts: int


SHORT = Size(
    ("finetune-run", "finetune-sweep", "frozen-sweep", "predict"), (3000, 300, 1000), 64, 128, 20_000
)
LONG = Size(("finetune-run", "frozen-sweep", "predict", "predict-fp32"), (800, 150, 300), 128, 256, 600)


class Bench:
    """Each case returns our side and the peer's, as functions that give a measurement and a macro-F1."""

    def __init__(self, folder, peer_python, dataset, size):
        self._folder, self._size = folder, size
        caps = dict(zip(("max_pool", "max_validation", "max_test"), size.caps, strict=True))
        corpus = load_corpus(dataset_at(dataset, {}), DataConfig(min_label_count=50, **caps))
        self._peers, self._picks = Peers(peer_python, corpus, folder), None
        # A number keeps a repeated text from being looked up.
        texts = islice(cycle(corpus.splits["pool"].texts.to_pylist()), size.new_texts)
        self._new_texts = [
            {"id": str(number), "text": f"{number} {text}"} for number, text in enumerate(texts)
        ]

    def finetune_run(self):
        return self._finetuning(FINETUNE_RUN | {"resources": {"cpus": len(os.sched_getaffinity(0))}})

    def finetune_sweep(self):
        return self._finetuning(FINETUNE_SWEEP)

    def frozen_sweep(self):
        job = self._frozen_job
        return (
            lambda: self._ours(FROZEN_SWEEP, {"max_length": job["max_length"]})[:2],
            lambda: self._peer("frozen", "sweep", FROZEN_SWEEP | job),
            job["chosen"],
        )

    def predict(self, precision="auto"):
        job, work = self._frozen_job, FROZEN_SWEEP | {"strategies": ["random"], "seeds": [0]}
        run = self._ours(work, {"max_length": job["max_length"], "precision": precision})[2]
        measure([RAL_RAY, "export", "out", "corpus/random-u100/seed0", "model"], run)
        pd.DataFrame(self._new_texts).to_json(
            new := self._peers.data / "new.jsonl", orient="records", lines=True
        )

        def ours():
            command = [RAL_RAY, "predict", run / "model", new, "--out", "predictions.jsonl"]
            return measure(command, tempfile.mkdtemp(dir=self._folder)), None

        return ours, lambda: self._peer("frozen", "predict", job), {"head": job["chosen"]["head"]}

    def predict_fp32(self):
        return self.predict("fp32")

    def _finetuning(self, work):
        """Both sides get the peer's best rates."""
        rates = {"learning_rate": self._rates["encoder"], "head_learning_rate": self._rates["head"]}
        job = work | {"classifier": self._recipe, "rates": self._rates}
        return (
            lambda: self._ours(work, self._recipe | rates)[:2],
            lambda: self._peer("finetuned", "sweep", job),
            self._rates,
        )

    @property
    def _recipe(self):
        """The patience lets every epoch run. small-text computes in fp32, so we do too."""
        network = {"kind": "finetune", "recipe": "paper", "model": SMALL_BERT, "precision": "fp32"}
        return network | {
            "max_length": self._size.finetuned_tokens,
            "epochs": 6,
            "patience": 6,
            "batch_size": 24,
        }

    @cached_property
    def _rates(self):
        return self._peers.run("finetuned", "tune", classifier=self._recipe)[1]

    @cached_property
    def _frozen_job(self):
        job = {"model": ENGLISH_MODEL, "max_length": self._size.frozen_tokens}
        return (
            job | self._peers.run("frozen", "tune", **job, labels_at_the_end=100 + FROZEN_SWEEP["budget"])[1]
        )

    def _ours(self, work, classifier):
        """Also returns the run's folder, and keeps its picks so that the peer starts from the same texts."""
        run = Path(tempfile.mkdtemp(dir=self._folder))
        config = work | {"output": "out", "datasets": [str(self._peers.data)], "classifier": classifier}
        (run / "run.yaml").write_text(yaml.safe_dump(config))
        measured, curves = measure([RAL_RAY, "run", "run.yaml"], run), pd.read_csv(run / "out/curves.csv")
        self._picks = pd.read_csv(run / "out/picks.csv", dtype={"id": str})
        return measured, curves[curves.labels == curves.labels.max()].macro_f1.mean(), run

    def _peer(self, script, command, job):
        measured, result = self._peers.run(
            script, command, **job, initial_rows=self._peers.initial_rows(self._picks)
        )
        return measured, result["f1"]


def compare(ours, peer, peer_settings, repeats):
    """The sides take turns, so that a slow spell of the machine falls on both."""
    turns = [{"ours": ours(), "peer": peer()} for _ in range(repeats)]
    ratios = [turn["peer"][0].seconds / turn["ours"][0].seconds for turn in turns]
    row = {"ratio": np.median(ratios), "ratio_low": min(ratios), "ratio_high": max(ratios)}
    for side in ("ours", "peer"):
        measured, f1 = zip(*(turn[side] for turn in turns), strict=True)
        row[f"{side}_s"] = np.median([each.seconds for each in measured])
        row |= {f"{side}_f1": f1[0], f"{side}_peak_gb": max(each.peak_gb for each in measured)}
    return row | {"peer_settings": json.dumps(peer_settings)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer_python")
    parser.add_argument("--long", metavar="DATASET")
    parser.add_argument("--cases", nargs="+", choices=sorted({*SHORT.cases, *LONG.cases}))
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    for model in (ENGLISH_MODEL, SMALL_BERT):  # before anything is timed
        snapshot_download(model, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    size, suffix = (LONG, "-long") if given.long else (SHORT, "")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), given.peer_python, given.long or "hpo", size)
        for case in given.cases or size.cases:
            record(case + suffix, compare(*getattr(bench, case.replace("-", "_"))(), given.repeats))


if __name__ == "__main__":
    main()
