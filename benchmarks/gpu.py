"""Times BERT-base at the paper's settings beside a plain transformers loop, and checks CUDA against the CPU.

    python -m benchmarks.gpu

It needs no Ray, MLflow or model hub: the weights and the texts are random. Text lengths are log-normal
with a median of 200 tokens, about those of scientific abstracts. Both sides start from token ids.
A fit is a new optimiser and five epochs, so it includes the recording of CUDA graphs.
"""

import copy
import json
import time
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
import transformers

from ral_ray.classifiers.finetune.heads import Convolutions, FirstToken, Network
from ral_ray.classifiers.finetune.optimiser import Examples, Optimiser
from ral_ray.classifiers.finetune.vocabulary import training_only
from ral_ray.features.batches import TokenMatrix, map_batches, training_batches
from ral_ray.features.hardware import autocast, device

LABELS, BATCH, MAX_LENGTH, LEARNING_RATE = 145, 24, 512, 5e-5
TRAINING_TEXTS, EPOCHS, POOL_TEXTS = (200, 1100), 5, 5000


def settings(precision="auto"):
    return SimpleNamespace(
        batch_size=BATCH, max_length=MAX_LENGTH, learning_rate=LEARNING_RATE, precision=precision
    )


def random_texts(count, rng, median=200):
    lengths = np.clip(rng.lognormal(np.log(median), 0.45, count), 8, MAX_LENGTH).astype(int)
    ids = rng.integers(1000, 30_000, (count, lengths.max())) * (np.arange(lengths.max()) < lengths[:, None])
    return TokenMatrix(ids, lengths, 0), rng.random((count, LABELS)) < 0.02


def examples(tokens, labels):
    return Examples(tokens, labels, np.zeros((len(labels), 1), np.float32))


def seconds(work, *arguments):
    torch.cuda.synchronize()
    started = time.perf_counter()
    work(*arguments)
    torch.cuda.synchronize()
    return time.perf_counter() - started


def time_cases(fit, score, training, labels, pool):
    """After a small fit and a few scores, which load the kernels."""
    fit(training[np.arange(48)], labels)
    score(pool[np.arange(200)])
    times = {
        f"fit, {count} texts": seconds(fit, training[np.arange(count)], labels) for count in TRAINING_TEXTS
    }
    return times | {f"scoring, {len(pool)} texts": seconds(score, pool)}


def train(network, tokens, labels, precision, epochs):
    rng = np.random.default_rng(0)
    with training_only(tokens.ids, network.encoder), Optimiser(network, settings(precision)) as optimiser:
        for _ in range(epochs):
            for batch in training_batches(tokens.lengths, BATCH, rng):
                optimiser.step(examples(tokens, labels), batch)


def ours():
    network = Network(transformers.BertModel(transformers.BertConfig()), FirstToken(768), LABELS).cuda()

    def score(pool):
        with autocast("auto"):
            map_batches(pool, network.eval())

    return lambda tokens, labels: train(network.train(), tokens, labels, "auto", EPOCHS), score


def plain(bf16):
    """What the transformers tutorials do: shuffled batches, each padded to its longest text."""
    config = transformers.BertConfig(num_labels=LABELS, problem_type="multi_label_classification")
    model, rng = transformers.BertForSequenceClassification(config).cuda(), np.random.default_rng(0)

    def forward(tokens, rows, **extra):
        ids, mask = (
            torch.from_numpy(array).cuda() for array in tokens.batch(rows, tokens.lengths[rows].max())
        )
        with torch.autocast("cuda", torch.bfloat16, enabled=bf16):
            return model(input_ids=ids, attention_mask=mask, **extra)

    def batches(rows):
        return np.split(rows, range(BATCH, len(rows), BATCH))

    def fit(tokens, labels):
        adam = torch.optim.Adam(model.train().parameters(), LEARNING_RATE, fused=True)
        for _ in range(EPOCHS):
            for rows in batches(rng.permutation(len(tokens))):
                adam.zero_grad()
                forward(tokens, rows, labels=torch.from_numpy(labels[rows]).float().cuda()).loss.backward()
                adam.step()

    @torch.no_grad()
    def score(pool):
        model.eval()
        torch.cat([forward(pool, rows).logits.float() for rows in batches(np.arange(len(pool)))]).cpu()

    return fit, score


def trained_logits(network, tokens, labels, precision):
    """After three epochs without dropout, whose draws differ between devices."""
    network = copy.deepcopy(network).to(device()).eval()
    train(network, tokens, labels, precision, epochs=3)
    with autocast(precision):
        return map_batches(tokens, network)


def errors_against_cpu(config, head, rng):
    """Relative to what training changed, so that a step that did nothing would show as 1."""
    torch.manual_seed(0)
    network = Network(
        transformers.AutoModel.from_config(config),
        {"linear": FirstToken, "cnn": Convolutions}[head](config.hidden_size),
        LABELS,
    ).eval()
    tokens, labels = random_texts(60, rng, median=40)
    with patch("torch.cuda.is_available", return_value=False):
        before, on_cpu = map_batches(tokens, network), trained_logits(network, tokens, labels, "fp32")
    change = np.linalg.norm(on_cpu - before)
    return {
        precision: float(np.linalg.norm(trained_logits(network, tokens, labels, precision) - on_cpu) / change)
        for precision in ("fp32", "auto")
    }


def error_with_little_memory(rng):
    """Real out-of-memory errors must split the batch and change nothing else."""
    network = Network(transformers.BertModel(transformers.BertConfig()), FirstToken(768), LABELS).eval()
    tokens, labels = random_texts(48, rng, median=480)
    unlimited = trained_logits(network, tokens, labels, "fp32")
    torch.cuda.empty_cache()
    before = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(
        (5e9 + torch.cuda.memory_reserved()) / torch.cuda.mem_get_info()[1]
    )
    limited = trained_logits(network, tokens, labels, "fp32")
    torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before, "the limit was never hit"
    return float(np.linalg.norm(limited - unlimited) / np.linalg.norm(unlimited))


def main():
    if not torch.cuda.is_available():
        raise SystemExit("there is no CUDA device")
    rng = np.random.default_rng(0)
    print(torch.cuda.get_device_name(), "torch", torch.__version__, "transformers", transformers.__version__)
    (training, labels), (pool, _) = random_texts(max(TRAINING_TEXTS), rng), random_texts(POOL_TEXTS, rng)
    times = {}
    for name, side in {
        "ours": ours,
        "plain bf16": lambda: plain(True),
        "plain fp32": lambda: plain(False),
    }.items():
        times[name] = time_cases(*side(), training, labels, pool)
        for case, taken in times[name].items():
            print(f"{name:10} {case:20} {taken:6.2f} s ({taken / times['ours'][case]:.1f}x ours)", flush=True)

    small = {"num_hidden_layers": 2, "vocab_size": 30_522, "pad_token_id": 0}
    checks = [("bert", "linear", {"num_hidden_layers": 4}), ("bert", "cnn", small)]
    checks += [(kind, "linear", small) for kind in ("distilbert", "roberta", "xlm-roberta", "electra")]
    for kind, head, sizes in checks:
        errors = errors_against_cpu(transformers.AutoConfig.for_model(kind, **sizes), head, rng)
        print(f"{kind} with the {head} head, error against the CPU: {json.dumps(errors)}", flush=True)
        assert errors["fp32"] < 0.01 and errors["auto"] < 0.1
    error = error_with_little_memory(rng)
    print(f"error with 5 GB of memory: {error:.2g}")
    assert error < 0.01


if __name__ == "__main__":
    main()
