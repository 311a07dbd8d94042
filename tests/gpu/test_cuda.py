"""CUDA against the CPU, graphs, and running out of memory. The networks have random weights."""

import copy
from unittest.mock import patch

import numpy as np
import pytest
import torch
import transformers
from small_runs import small_bert

from ral_ray.classifiers.finetune.heads import Convolutions, FirstToken, Network
from ral_ray.classifiers.finetune.optimiser import Examples
from ral_ray.classifiers.finetune.training import train
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.features.batches import TokenMatrix, map_batches
from ral_ray.features.encoders import Embeddings, Surprisal
from ral_ray.features.hardware import autocast, device
from ral_ray.orchestration.sharing import CONTEXT_BYTES, trainer_bytes

pytestmark = pytest.mark.gpu

LABELS = 145


@pytest.fixture(autouse=True)
def a_working_gpu():
    assert torch.cuda.is_available(), "torch finds no CUDA device; see docs/cluster.md"


def on_the_cpu():
    return patch("torch.cuda.is_available", return_value=False)


def random_examples(count, median):
    rng = np.random.default_rng(0)
    lengths = np.clip(rng.lognormal(np.log(median), 0.45, count), 8, 510).astype(int)
    ids = rng.integers(1000, 30_000, (count, lengths.max())) * (np.arange(lengths.max()) < lengths[:, None])
    labels = rng.random((count, LABELS)) < 0.02
    return Examples(TokenMatrix(ids, lengths, 0), labels, np.zeros((count, 1), np.float32))


class WithoutDropout(Network):
    """Its draws differ between devices and batch shapes."""

    def train(self, mode=True):
        return super().train(False)


def random_network(kind="bert", head=FirstToken, dropout=False, **sizes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, vocab_size=30_522, pad_token_id=0, **sizes)
    made = Network if dropout else WithoutDropout
    return made(transformers.AutoModel.from_config(config), head(config.hidden_size), LABELS).eval()


def trained_logits(network, examples, precision):
    network, falling = copy.deepcopy(network).to(device()), iter([3.0, 2.0, 1.0])
    settings = ClassifierConfig(epochs=3, precision=precision)
    train(network, examples, falling.__next__, settings, np.random.default_rng(0), False, None)
    network.eval()
    with autocast(precision):
        return map_batches(examples.tokens, network)


def error(found, expected, scale):
    return np.linalg.norm(found - expected) / np.linalg.norm(scale)


@pytest.mark.parametrize(
    ("kind", "head"),
    [
        ("bert", Convolutions),
        *((kind, FirstToken) for kind in ("bert", "distilbert", "roberta", "xlm-roberta", "electra")),
    ],
)
def test_training_by_graphs_gives_the_logits_of_the_cpu(kind, head):
    network, examples = random_network(kind, head, num_hidden_layers=2), random_examples(60, median=20)
    with on_the_cpu():
        before, expected = map_batches(examples.tokens, network), trained_logits(network, examples, "fp32")
    for precision, limit in {"fp32": 0.01, "auto": 0.1}.items():
        with patch.object(
            torch.cuda.CUDAGraph, "replay", autospec=True, side_effect=torch.cuda.CUDAGraph.replay
        ) as replay:
            found = trained_logits(network, examples, precision)
        assert replay.call_count >= 3
        # Relative to what training changed, so that steps that did nothing would show as 1.
        assert error(found, expected, expected - before) < limit


def test_embeddings_and_surprisal_are_those_of_the_cpu(corpus):
    texts = corpus.splits["pool"].texts[:200].to_pylist()

    def computed(precision):
        [embeddings] = Embeddings.of(ClassifierConfig(model=small_bert(), precision=precision))
        columns = (
            embeddings.compute(texts)["vector"],
            Surprisal(small_bert(), 64, precision).compute(texts)["surprisal"],
        )
        return [np.concatenate(column.to_pylist()) for column in columns]

    with on_the_cpu():
        on_cpu = computed("fp32")
    for precision, limit in {"fp32": 1e-4, "auto": 0.05}.items():
        for found, expected in zip(computed(precision), on_cpu, strict=True):
            assert error(found, expected, expected) < limit


def test_running_out_of_memory_splits_the_batch_and_changes_nothing_else():
    network, examples = random_network(), random_examples(48, median=480)
    unlimited = trained_logits(network, examples, "fp32")
    torch.cuda.empty_cache()
    before = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(
        (5e9 + torch.cuda.memory_reserved()) / torch.cuda.mem_get_info()[1]
    )
    try:
        limited = trained_logits(network, examples, "fp32")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before
    assert error(limited, unlimited, unlimited) < 0.01


@pytest.mark.parametrize("precision", ["auto", "fp32"])
@pytest.mark.parametrize("layers", [2, 12])
def test_fine_tuning_takes_less_memory_than_its_share_allows_for(layers, precision, tmp_path):
    network = random_network(dropout=True, num_hidden_layers=layers)
    network.encoder.config.save_pretrained(tmp_path)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_reserved()
    last_rounds = network.to(device())
    for count in (100, 170, 240):  # what one round leaves behind counts against the next
        trained_logits(last_rounds, random_examples(count, median=400), precision)
    used = CONTEXT_BYTES + torch.cuda.max_memory_reserved() - before
    allowed = trainer_bytes(ClassifierConfig(kind="finetune", model=str(tmp_path), precision=precision))
    print(f"{used / 1e9:.1f} of {allowed / 1e9:.1f} GB")
    assert used < allowed
