"""Gives a peer the same corpus and initial texts as ours, and keeps the table of all comparisons."""

import json
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measure import CHECKOUT, measure

TABLE = CHECKOUT / "reports/benchmarks.csv"


class Peers:
    """Writes the corpus to `folder`, as files that both sides read."""

    def __init__(self, python, corpus, folder):
        self._python, self._labels, self._folder = Path(python).absolute(), corpus.label_keys, folder
        self.data = folder / "corpus"
        self.data.mkdir(parents=True, exist_ok=True)
        for name, split in corpus.splits.items():
            labels = [[corpus.label_keys[column] for column in row] for row in split.labels.tolil().rows]
            table = pd.DataFrame(
                {"id": split.ids.to_pylist(), "text": split.texts.to_pylist(), "labels": labels}
            )
            file = self.data / f"{'train' if name == 'pool' else name}.jsonl"
            table.to_json(file, orient="records", lines=True)
        names = dict(zip(corpus.label_keys, corpus.label_names, strict=True))
        (self.data / "labels.json").write_text(json.dumps(names))
        self._row_of = {name: row for row, name in enumerate(corpus.splits["pool"].ids.to_pylist())}

    def initial_rows(self, picks):
        """Of each seed, from one of our runs."""
        initial = picks[(picks["round"] == 0) & (picks.strategy == picks.strategy.iloc[0])]
        return {str(seed): [self._row_of[name] for name in own.id] for seed, own in initial.groupby("seed")}

    def run(self, script, command, **job):
        """The measurement, and the script's result."""
        work = Path(tempfile.mkdtemp(dir=self._folder))
        (work / "job.json").write_text(json.dumps({"data": str(self.data), "labels": self._labels} | job))
        measured = measure([self._python, "-m", f"benchmarks.peers.{script}", command], work)
        return measured, json.loads((work / "result.json").read_text())


def record(case, row):
    """Replaces the case's row in the table."""
    rows = pd.read_csv(TABLE, index_col="case").to_dict("index") if TABLE.exists() else {}
    table = pd.DataFrame.from_dict(rows | {case: row}, orient="index").rename_axis("case")
    table.sort_index().round(3).to_csv(TABLE)
    print(f"{case}: {row['ratio']:.2f}", flush=True)
