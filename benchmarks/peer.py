"""small-text's side of `make bench`. It runs in the peer's own environment.

    python -m benchmarks.peer sweep|score JOB.json

The last line printed is the result, as JSON.
"""

import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import small_text
import torch
from huggingface_hub.constants import HF_HUB_CACHE
from scipy.sparse import csr_matrix
from sklearn.preprocessing import MultiLabelBinarizer
from transformers import AutoTokenizer

from ral_ray.classifiers.metrics import best_threshold, f1_scores

STRATEGIES = {
    "random": small_text.RandomSampling,
    "uncertainty": small_text.PredictionEntropy,
    "cvirs": lambda: small_text.CategoryVectorInconsistencyAndRanking(pbar=None),
}


def read_rows(job, split):
    return [json.loads(line) for line in Path(job["data"], f"{split}.jsonl").read_text().splitlines()]


def encode(job, tokenizer, rows):
    gold = MultiLabelBinarizer(classes=job["labels"]).fit_transform(row["labels"] for row in rows)
    texts, classes = [row["text"] for row in rows], np.arange(len(job["labels"]))
    length = job["classifier"]["max_length"]
    return small_text.TransformersDataset.from_arrays(texts, csr_matrix(gold), tokenizer, classes, length)


def factory(job):
    settings = job["classifier"]
    options = {
        "multi_label": True,
        "num_epochs": settings["epochs"],
        "mini_batch_size": settings["batch_size"],
        "device": "cpu",
        "cache_dir": HF_HUB_CACHE,
    }
    model = small_text.TransformerModelArguments(settings["model"])
    return small_text.TransformerBasedClassificationFactory(model, len(job["labels"]), options)


def tuned_optimiser(classifier, rates):
    """With its default of one rate for all layers, the network learns little more than label frequencies."""
    if classifier.model is None:
        classifier.initialize_transformer(classifier.cache_dir)
    parts = {"encoder": classifier.model.base_model, "head": classifier.model.classifier}
    optimizer = torch.optim.AdamW([{"params": parts[name].parameters(), "lr": rates[name]} for name in parts])
    return {"optimizer": optimizer, "scheduler": torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: 1)}


def play(job, splits, strategy, seed, threads):
    """The last test macro-F1. It gets our validation-tuned threshold, which serves it better than its 0.5."""
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    np.random.seed(seed)
    pool, validation, test = splits
    gold, classifier = pool.y, factory(job).new()
    labelled, choose = np.array(job["initial_rows"][str(seed)]), STRATEGIES[strategy]()
    final_size, [update_size] = len(labelled) + job["budget"], job["update_sizes"]
    while True:
        optimiser = tuned_optimiser(classifier, job["rates"])
        # PoolBasedActiveLearner cannot take a validation set from outside the labelled texts.
        classifier.fit(pool[labelled].clone(), validation, early_stopping="none", **optimiser)
        threshold = best_threshold(validation.y.toarray() > 0, classifier.predict_proba(validation))
        scores = f1_scores(test.y.toarray() > 0, classifier.predict_proba(test) >= threshold)
        if len(labelled) >= final_size:
            return scores.macro_f1
        unlabelled = np.setdiff1d(np.arange(len(pool)), labelled)
        chosen = choose.query(classifier, pool, unlabelled, labelled, gold[labelled], n=update_size)
        labelled = np.concatenate([labelled, chosen])


def play_all(job, trials, threads):
    tokenizer = AutoTokenizer.from_pretrained(job["classifier"]["model"])
    splits = [encode(job, tokenizer, read_rows(job, split)) for split in ("train", "validation", "test")]
    return [play(job, splits, strategy, seed, threads) for strategy, seed in trials]


def sweep(job):
    """Trials run side by side, as ours do, and each process tokenises only once."""
    trials = [(strategy, seed) for strategy in job["strategies"] for seed in job["seeds"]]
    cores = len(os.sched_getaffinity(0))
    if (count := min(cores, len(trials))) == 1:
        return {"f1": np.mean(play_all(job, trials, cores))}
    with ProcessPoolExecutor(count, get_context("spawn")) as executor:
        shares = [executor.submit(play_all, job, trials[at::count], cores // count) for at in range(count)]
        return {"f1": np.mean([f1 for share in shares for f1 in share.result()])}


def score(job):
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    rows, classifier = read_rows(job, "scored"), factory(job).new()
    classifier.initialize_transformer(classifier.cache_dir)
    started = time.perf_counter()
    probabilities = classifier.predict_proba(encode(job, classifier.tokenizer, rows))
    assert len(probabilities) == len(rows)
    return {"seconds": time.perf_counter() - started}


if __name__ == "__main__":
    work = {"sweep": sweep, "score": score}[sys.argv[1]]
    print(json.dumps(work(json.loads(Path(sys.argv[2]).read_text()))))
