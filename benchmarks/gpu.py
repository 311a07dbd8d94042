"""Times a sweep that fine-tunes BERT-base under Ray, beside a plain bf16 loop that runs one trial at a time.

    python -m benchmarks.gpu [--seeds 8] [--set KEY=VALUE ...]

It needs one GPU and no model hub: the weights and the texts are random. Text lengths are log-normal with a
median of 200 tokens, about those of scientific abstracts. Nothing stops early, so both sides take the same
optimiser steps. Our time is that of the whole command. The plain loop's leaves out its imports, tokenising
and warming up, and it saves no checkpoint.
"""

import argparse
import copy
import json
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pynvml
import torch
import transformers
import yaml

from benchmarks.measure import RAL_RAY, measure
from ral_ray.experiment.folder import RunFolder

SIZES = {"train": 4000, "validation": 500, "test": 1000}
STRATEGIES = ["random", "uncertainty"]
LABELS, INITIAL, BUDGET, UPDATE = 145, 100, 400, 100
BATCH, SCORING_BATCH, MAX_LENGTH, EPOCHS, LEARNING_RATE = 24, 128, 512, 5, 5e-5


def write_inputs(folder):
    rng, words = np.random.default_rng(0), np.array([f"w{number}" for number in range(30_000)])
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words.tolist()]
    transformers.BertTokenizer({word: at for at, word in enumerate(vocabulary)}).save_pretrained(
        folder / "bert"
    )
    transformers.BertModel(transformers.BertConfig()).save_pretrained(folder / "bert")
    (folder / "texts").mkdir()
    for split, count in SIZES.items():
        with (folder / f"texts/{split}.jsonl").open("w") as file:
            for length in np.clip(rng.lognormal(np.log(200), 0.45, count), 8, MAX_LENGTH - 2).astype(int):
                labels = [f"topic{label}" for label in rng.choice(LABELS, 3, replace=False)]
                print(json.dumps({"text": " ".join(rng.choice(words, length)), "labels": labels}), file=file)


def our_seconds(folder, seeds, overrides):
    classifier = {
        "kind": "finetune",
        "recipe": "paper",
        "head_learning_rate": None,
        "model": str(folder / "bert"),
        "max_length": MAX_LENGTH,
    }
    classifier |= {"epochs": EPOCHS, "patience": EPOCHS, "batch_size": BATCH, "learning_rate": LEARNING_RATE}
    config = {"output": "run", "datasets": ["texts"], "strategies": STRATEGIES, "seeds": list(range(seeds))}
    config |= {"initial_size": INITIAL, "budget": BUDGET, "update_sizes": [UPDATE], "classifier": classifier}
    (folder / "sweep.yaml").write_text(yaml.safe_dump(config))
    seconds = measure([RAL_RAY, "run", "sweep.yaml", *overrides], folder).seconds
    output = RunFolder(str(folder / "run"))
    attempts = [each for record in output.records(output.manifest().trials) for each in record.attempts]
    peak = max(each.peak_gpu_memory for each in attempts) / 1e9
    print(f"A trial had {attempts[0].gpus:g} of the GPU, and torch reserved at most {peak:.1f} GB for it")
    return seconds


class PlainLoop:
    """As in the transformers tutorials: shuffled batches, each padded to its longest text."""

    def __init__(self, folder):
        self._folder, self._ids, self._labels = folder, {}, {}
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "bert")
        for split, count in SIZES.items():
            rows = list(map(json.loads, (folder / f"texts/{split}.jsonl").read_text().splitlines()))
            self._ids[split] = list(map(torch.tensor, tokenizer([row["text"] for row in rows])["input_ids"]))
            self._labels[split] = torch.zeros(count, LABELS)
            for labels, row in zip(self._labels[split], rows, strict=True):
                labels[[int(label.removeprefix("topic")) for label in row["labels"]]] = 1
        torch.backends.cuda.enable_cudnn_sdp(False)  # its plan for each new shape would slow this side down

    def trial(self, strategy, budget=BUDGET):
        self._model = transformers.BertForSequenceClassification.from_pretrained(
            self._folder / "bert", num_labels=LABELS, problem_type="multi_label_classification"
        ).cuda()
        labelled, pool = np.split(np.random.default_rng(0).permutation(SIZES["train"]), [INITIAL])
        while True:
            self._fit(labelled)
            self._probabilities("validation")  # for the threshold
            self._probabilities("test")
            if len(labelled) == INITIAL + budget:
                return
            if strategy == "uncertainty":
                probabilities = self._probabilities("train", pool)
                pool = pool[(probabilities * (1 - probabilities)).sum(1).argsort(descending=True).numpy()]
            labelled, pool = np.concatenate([labelled, pool[:UPDATE]]), pool[UPDATE:]

    def _fit(self, rows):
        adam, best = torch.optim.Adam(self._model.parameters(), LEARNING_RATE, fused=True), (np.inf, None)
        for _ in range(EPOCHS):
            self._model.train()
            for batch in np.split(np.random.permutation(rows), range(BATCH, len(rows), BATCH)):
                adam.zero_grad()
                self._forward("train", batch, labels=self._labels["train"][batch].cuda()).loss.backward()
                adam.step()
            loss = torch.nn.BCELoss()(self._probabilities("validation"), self._labels["validation"])
            if loss < best[0]:
                best = loss, copy.deepcopy(self._model.state_dict())
        self._model.load_state_dict(best[1])

    @torch.no_grad()
    def _probabilities(self, split, rows=None):
        rows = np.arange(SIZES[split]) if rows is None else rows
        self._model.eval()
        batches = np.split(rows, range(SCORING_BATCH, len(rows), SCORING_BATCH))
        return torch.cat([self._forward(split, batch).logits for batch in batches]).float().sigmoid().cpu()

    def _forward(self, split, rows, **extra):
        ids = torch.nn.utils.rnn.pad_sequence(
            [self._ids[split][row] for row in rows], batch_first=True
        ).cuda()
        with torch.autocast("cuda", torch.bfloat16):
            return self._model(input_ids=ids, attention_mask=ids > 0, **extra)


@contextmanager
def watching_the_gpu():
    """Yields a list that fills with the utilisation, in percent, and the gigabytes in use."""
    pynvml.nvmlInit()
    gpu, samples, ended = pynvml.nvmlDeviceGetHandleByIndex(0), [], threading.Event()

    def sample():
        while not ended.wait(0.25):
            used = pynvml.nvmlDeviceGetMemoryInfo(gpu).used / 1e9
            samples.append((pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu, used))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        ended.set()


def show(side, trials, seconds, samples):
    busy, used = np.array(samples).T
    print(
        f"{side}: {trials} trials in {seconds:.0f} s, {3600 * trials / seconds:.0f} an hour; "
        f"GPU {busy.mean():.0f}% busy, {np.trim_zeros(busy).mean():.0f}% from its first work to its last; "
        f"{used.max():.0f} GB",
        flush=True,
    )
    return trials / seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--set", nargs="+", default=[], help="as for `ral-ray run`")
    arguments = parser.parse_args()
    if torch.cuda.device_count() != 1:
        raise SystemExit("this needs exactly one visible CUDA device")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(folder := Path(scratch))
        with watching_the_gpu() as samples:
            seconds = our_seconds(folder, arguments.seeds, arguments.set)
        ours = show("Ours", arguments.seeds * len(STRATEGIES), seconds, samples)

        loop = PlainLoop(folder)
        loop.trial("random", budget=0)
        with watching_the_gpu() as samples:
            started = time.perf_counter()
            for strategy in STRATEGIES:
                loop.trial(strategy)
            plain = show("Plain", len(STRATEGIES), time.perf_counter() - started, samples)
    print(f"{ours / plain:.2f} times as many, on {torch.cuda.get_device_name()}, torch {torch.__version__}")


if __name__ == "__main__":
    main()
