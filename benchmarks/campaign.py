"""Runs a campaign through the commands alone, answering from a dataset's gold labels.

    python -m benchmarks.campaign DATASET WORK [--labels 1100] [--size 25] [--grow-to 50000]

DATASET is a folder with train, validation and test. Prints the time of `submit` plus `next`, and the test
macro-F1 of the exported model. A second run with the same WORK and more `--labels` goes on from there.
`--grow-to` adds prefixed copies of the texts, to time a pool larger than the dataset.
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from ral_ray.classifiers.metrics import f1_scores
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.settings import DataConfig, DatasetConfig


def command(work: Path, *arguments: object) -> tuple[str, np.ndarray]:
    """Its output, and its seconds on the clock and on the CPU."""

    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])

    started, program = clocks(), Path(sys.executable).with_name("ral-ray")
    done = subprocess.run([program, *map(str, arguments)], cwd=work, check=True, stdout=subprocess.PIPE)
    return done.stdout.decode(), clocks() - started


def write_texts(file: Path, ids: list[str], texts: list[str]) -> None:
    rows = zip(ids, texts, strict=True)
    file.write_text("".join(json.dumps({"id": text_id, "text": text}) + "\n" for text_id, text in rows))


def answer(file: Path, gold: dict[str, list[str]]) -> None:
    with file.open(encoding="utf-8-sig", newline="") as batch:
        rows = [row | {"labels": "|".join(gold[row["id"]]) or "(none)"} for row in csv.DictReader(batch)]
    with file.open("w", encoding="utf-8", newline="") as batch:
        writer = csv.DictWriter(batch, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("work", type=Path)
    parser.add_argument("--labels", type=int, default=1100)
    parser.add_argument("--size", type=int, default=25)
    parser.add_argument("--grow-to", type=int, default=0)
    options = parser.parse_args()
    work = options.work
    corpus = load_corpus(DatasetConfig(path=options.dataset), DataConfig(min_label_count=50))
    # The pool keeps the texts that have only rare labels: a practitioner could not have dropped them.
    whole = load_corpus(DatasetConfig(path=options.dataset), DataConfig())
    keys, pool, test = corpus.label_keys, whole.splits["pool"], corpus.splits["test"]
    marks = zip(pool.ids.to_pylist(), pool.labels.toarray()[:, np.isin(whole.label_keys, keys)], strict=True)
    gold = {text_id: [keys[at] for at in np.flatnonzero(row)] for text_id, row in marks}

    work.mkdir(parents=True, exist_ok=True)
    write_texts(work / "test.jsonl", test.ids.to_pylist(), test.texts.to_pylist())
    if not (work / "campaign" / "campaign.db").exists():
        write_texts(work / "pool.jsonl", pool.ids.to_pylist(), pool.texts.to_pylist())
        (work / "labels.json").write_text(json.dumps(dict(zip(keys, corpus.label_names, strict=True))))
        print(
            *command(work, "campaign", "init", "campaign", "--data", "pool.jsonl", "--labels", "labels.json")
        )
        print(*command(work, "campaign", "prepare", "campaign"))

    if options.grow_to > len(pool):
        originals = pool.ids[: options.grow_to - len(pool)].to_pylist()
        gold |= {f"{text_id}-copy": gold[text_id] for text_id in originals}
        copies = [f"Abstract: {text}" for text in pool.texts[: len(originals)].to_pylist()]
        write_texts(work / "more.jsonl", [f"{text_id}-copy" for text_id in originals], copies)
        print(*command(work, "campaign", "add", "campaign", "--data", "more.jsonl"))
        print(*command(work, "campaign", "prepare", "campaign"))

    labelled = json.loads(command(work, "campaign", "status", "campaign", "--json")[0])["labelled"]
    submitting, turns = None, []
    while labelled < options.labels:
        size = min(options.size, options.labels - labelled)
        _, choosing = command(work, "campaign", "next", "campaign", "--size", size, "--out", "batch.csv")
        if submitting is not None:
            turns.append(submitting + choosing)
            print(f"{labelled} labels: submit + next {turns[-1].round(1)} s (clock, CPU)", flush=True)
        answer(work / "batch.csv", gold)
        _, submitting = command(work, "campaign", "submit", "campaign", "batch.csv")
        labelled += size
    if turns:
        print("submit + next: median", np.median(turns, 0).round(1), "most", np.max(turns, 0).round(1))

    print(*command(work, "campaign", "status", "campaign"))
    print(*command(work, "campaign", "export", "campaign", "model"))
    print(*command(work, "predict", "model", "test.jsonl", "--out", "predictions.jsonl"))
    predicted = {row["id"]: row["labels"] for row in map(json.loads, (work / "predictions.jsonl").open())}
    table = np.array([np.isin(keys, predicted[text_id]) for text_id in test.ids.to_pylist()])
    print(f"On {len(test)} test texts: {f1_scores(test.labels.toarray(), table)}")


if __name__ == "__main__":
    main()
