"""Times ral-ray and small-text in turn on the same work. docs/performance.md describes the cases.

python -m benchmarks.against_peer PEER_PYTHON [--dataset D] [--max-length N] [--cases A B] [--out FILE]
"""

import argparse
import json
import os
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

from benchmarks.measure import RAL_RAY, measure
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.corpus.load import dataset_at, load_corpus
from ral_ray.corpus.settings import DataConfig
from ral_ray.features.encoders import check_encoder

MINILM, SMALL_BERT = "sentence-transformers/all-MiniLM-L6-v2", "google/bert_uncased_L-2_H-128_A-2"
CAPS = DataConfig(min_label_count=50, max_pool=4000, max_validation=300, max_test=1000)
SCORED = 20_000
# The best learning rates on validation texts. Our default recipe keeps its default rate.
PAPER_RATES = {MINILM: 1e-4, SMALL_BERT: 1e-3}
PEER_RATES = {MINILM: {"encoder": 1e-4, "head": 3e-2}, SMALL_BERT: {"encoder": 3e-4, "head": 1e-2}}
ONE_RUN = {
    "strategies": ["uncertainty"],
    "seeds": [0],
    "budget": 1000,
    "update_sizes": [250],
    "resources": {"cpus": len(os.sched_getaffinity(0))},
}
SWEEP = {
    "strategies": ["random", "uncertainty", "cvirs"],
    "seeds": [0, 1, 2],
    "budget": 400,
    "update_sizes": [100],
}


class Bench:
    def __init__(self, folder, peer_python, dataset, max_length):
        self.folder, self.peer_python, self.max_length = folder, peer_python, max_length
        self.data = folder / "corpus"
        corpus = load_corpus(dataset_at(dataset, {}), CAPS)
        self.labels, self.row_of = corpus.label_keys, write_corpus(corpus, self.data)

    def classifier(self, model):
        """The patience lets every epoch run, on both sides."""
        training = {"epochs": 6, "patience": 6, "batch_size": 24}
        return {"kind": "finetune", "model": model, "max_length": self.max_length} | training

    def paper_classifier(self, model):
        """It takes the same optimiser steps as the peer."""
        rates = {"learning_rate": PAPER_RATES[model], "head_learning_rate": None}
        return self.classifier(model) | {"recipe": "paper"} | rates

    def ours(self, **settings):
        """The measurement, and the run's curves and picks."""
        work = Path(tempfile.mkdtemp(dir=self.folder))
        (work / "run.yaml").write_text(json.dumps({"output": "out", "datasets": [str(self.data)]} | settings))
        measured = measure([RAL_RAY, "run", "run.yaml"], work)
        return (
            measured,
            pd.read_csv(work / "out/curves.csv"),
            pd.read_csv(work / "out/picks.csv", dtype={"id": str}),
        )

    def script(self, command, **job):
        """The measurement, and what the script printed last."""
        work = Path(tempfile.mkdtemp(dir=self.folder))
        shared = {"data": str(self.data), "labels": self.labels}
        (work / "job.json").write_text(json.dumps(shared | job))
        measured = measure([*command, "job.json"], work)
        return measured, json.loads(measured.printed.splitlines()[-1])

    def active_learning(self, classifier, work):
        ours, curves, picks = self.ours(classifier=classifier, **work)
        initial = picks[(picks["round"] == 0) & (picks.strategy == work["strategies"][0])]
        rows = {
            str(seed): [self.row_of[name] for name in group.id] for seed, group in initial.groupby("seed")
        }
        command = [self.peer_python, "-m", "benchmarks.peer", "sweep"]
        rates = PEER_RATES[classifier["model"]]
        peer, result = self.script(command, **work, classifier=classifier, initial_rows=rows, rates=rates)
        return side("ours", ours, final_f1(curves)) | side("peer", peer, result["f1"])

    def finetune_run(self):
        return self.active_learning(self.classifier(MINILM), ONE_RUN)

    def paper_recipe(self, finetune_run):
        measured, curves, _ = self.ours(classifier=self.paper_classifier(MINILM), **ONE_RUN)
        return finetune_run | side("ours", measured, final_f1(curves))

    def sweep(self):
        return self.active_learning(self.paper_classifier(SMALL_BERT), SWEEP)

    def pool_scoring(self):
        job, row = {"classifier": self.paper_classifier(MINILM), "scored": SCORED}, {}
        for name, command in {
            "ours": [sys.executable, "-m", "benchmarks.scoring"],
            "peer": [self.peer_python, "-m", "benchmarks.peer", "score"],
        }.items():
            measured, result = self.script(command, **job)
            row |= side(name, measured, None) | {f"{name}_s": result["seconds"]}
        return row

    def time_to_quality(self, finetune_run):
        """A first run finds the budget that reaches the peer's F1, and a second is timed with that budget."""
        defaults = {"strategies": ["ral-plus"], "seeds": [0]}
        _, curves, _ = self.ours(**defaults)
        enough = curves.labels[curves.macro_f1 >= finetune_run["peer_f1"]]
        if enough.empty:
            sys.exit("our defaults never reached the peer's macro-F1")
        measured, curves, _ = self.ours(**defaults, budget=int(enough.min() - curves.labels.min()))
        row = finetune_run | side("ours", measured, final_f1(curves))
        return row | {"ours_labels": curves.labels.iloc[-1]}


def final_f1(curves):
    return curves[curves.labels == curves.labels.max()].macro_f1.mean()


def side(name, measured, f1):
    return {f"{name}_s": measured.seconds, f"{name}_f1": f1, f"{name}_peak_gb": measured.peak_gb}


def write_corpus(corpus, folder):
    """Files that both sides read. Returns the row of each training text's id."""
    files = {}
    for name, split in corpus.splits.items():
        labels = [[corpus.label_keys[column] for column in row] for row in split.labels.tolil().rows]
        table = pd.DataFrame({"id": split.ids.to_pylist(), "text": split.texts.to_pylist(), "labels": labels})
        files["train" if name == "pool" else name] = table
    # A number keeps a repeated text from being dropped, or looked up.
    scored = pd.DataFrame(islice(cycle(files["train"].to_dict("records")), SCORED))
    numbers = scored.index.astype(str)
    files["scored"] = scored.assign(id=numbers, text=scored.text + " " + numbers)
    folder.mkdir()
    for name, table in files.items():
        table.to_json(folder / f"{name}.jsonl", orient="records", lines=True)
    (folder / "labels.json").write_text(
        json.dumps(dict(zip(corpus.label_keys, corpus.label_names, strict=True)))
    )
    return {name: row for row, name in enumerate(files["train"].id)}


def main():
    cases = ["pool-scoring", "sweep", "finetune-run"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python", type=lambda path: Path(path).absolute())
    parser.add_argument("--dataset", default="hpo")
    parser.add_argument("--max-length", type=int, default=64)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--out", type=Path, default=Path("reports/benchmarks.csv"))
    arguments = parser.parse_args()
    for model in (MINILM, SMALL_BERT):
        check_encoder(ClassifierConfig(model=model))  # downloads it before anything is timed
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arguments.peer_python, arguments.dataset, arguments.max_length)
        for case in arguments.cases:
            rows[case] = getattr(bench, case.replace("-", "_"))()
            if case == "finetune-run":
                rows["finetune-run-paper"] = bench.paper_recipe(rows[case])
                rows["time-to-quality"] = bench.time_to_quality(rows[case])
            table = pd.DataFrame.from_dict(rows, orient="index").astype(float).rename_axis("case")
            table.insert(0, "ratio", table.peer_s / table.ours_s)
            table.round(3).to_csv(arguments.out)
            print(f"{case} is done", flush=True)
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
