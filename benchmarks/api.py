"""Times the main calls of the Python API on a small and a large input, and writes reports/api.csv.

    python -m benchmarks.api

The encoder is a two-layer BERT, since a usual one would hide every other cost.
"""

import json
import os
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import pandas as pd

import ral_ray
from benchmarks.inputs import Inputs, write_lines

TABLE = Path("reports/api.csv")
SIZES = {"small": (1000, 100), "large": (100_000, 3000)}  # texts, and how many of them have an answer
CLASSIFIER = {"model": "google/bert_uncased_L-2_H-128_A-2"}


class Stopwatch:
    def __init__(self):
        self.seconds = {}

    def __call__(self, case, function, *args, **kwargs):
        started = time.perf_counter()
        result = function(*args, **kwargs)
        self.seconds[case] = time.perf_counter() - started
        print(f"{case}: {self.seconds[case]:.3f} s", flush=True)
        return result


def sweep(timed, file, answers):
    config = {"datasets": [str(file)], "strategies": ["ral-plus", "random"], "seeds": [0], "budget": answers}
    config |= {"update_sizes": [answers // 4], "agent": {"window": answers // 4}, "classifier": CLASSIFIER}
    timed("run, local and cold", ral_ray.run, config, local=True, quiet=True, output="local")
    timed("run, on Ray and warm", ral_ray.run, config, quiet=True, output="ray")
    timed("run, already complete", ral_ray.run, config, quiet=True, output="ray")
    timed("load, with the ranking", lambda: ral_ray.load("ray").comparison)
    timed("export_trial", ral_ray.export_trial, "ray", f"{file.stem}/ral-plus/seed0", "trial-model")


def campaign(timed, rows, answers):
    labels = sorted({label for row in rows for label in row["labels"]})
    data = [row | {"id": str(n)} | ({} if n < answers else {"labels": None}) for n, row in enumerate(rows)]
    own = ral_ray.Campaign("campaign")
    timed("init", own.init, write_lines(Path("texts.jsonl"), data), labels, classifier=CLASSIFIER)
    timed("prepare", own.prepare)
    for case in ("next, the first", "next"):
        batch = timed(case, own.next, f"{case}.xlsx")
        answered = ({"id": key, "labels": rows[int(key)]["labels"]} for key in batch.ids)
        timed("submit", own.submit, write_lines(Path(f"{case}.jsonl"), answered))
    timed("status", own.status)
    timed("answers", own.answers, "answers.xlsx")
    timed("review", own.review, "review.xlsx")
    timed("audit", own.audit, 100)
    timed("aim", own.aim, labels[0], recall=0.9)
    timed("rename", own.rename, labels[1], "renamed")
    timed("merge", own.merge, labels[2:4], "merged")
    timed("remove", own.remove, labels[4])
    timed("set", own.set, double_share=0.1)
    timed("add, one text", own.add, write_lines(Path("more.jsonl"), [{"id": "new", "text": "A new text"}]))
    timed("predict, to .csv", own.predict, "all.csv")
    timed("predict, to .xlsx", own.predict, "all.xlsx")
    timed("export", own.export, "model")


def exported(timed, file, texts):
    model = timed("Model", ral_ray.Model, "trial-model")
    model.predict(texts[:1])
    timed("Model.predict, 100 calls of one text", lambda: [model.predict([text]) for text in texts[:100]])
    timed("Model.predict", model.predict, texts)
    timed("predict_file", ral_ray.predict_file, model, file, "predictions.jsonl")
    timed("evaluate_file", ral_ray.evaluate_file, model, file)


def measured(count, answers):
    timed = Stopwatch()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_CACHE_HOME"] = folder
        file = Inputs(Path(folder)).corpus(count)
        rows = list(map(json.loads, file.read_text().splitlines()))
        sweep(timed, file, answers)
        campaign(timed, rows, answers)
        exported(timed, file, [row["text"] for row in rows])
    return timed.seconds


def main():
    from huggingface_hub.constants import HF_HOME

    os.environ["HF_HOME"] = HF_HOME  # the models stay where they are when the feature cache moves
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    table = pd.DataFrame({size: measured(*numbers) for size, numbers in SIZES.items()})
    table.round(3).to_csv(TABLE, index_label="case")


if __name__ == "__main__":
    main()
