from dataclasses import replace
from math import log2

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from small_runs import small_bert, trial

from ral_ray.classifiers.trainer import ModelOutputs, Posterior
from ral_ray.corpus.corpus import Split
from ral_ray.errors import UserError
from ral_ray.features.columns import padded
from ral_ray.features.encoders import SubwordCounts, Surprisal
from ral_ray.features.pool import TextPool
from ral_ray.rankers import RANKERS, alps, cvirs
from ral_ray.rankers.base import Question
from ral_ray.rankers.ensemble import RankerWorker


def worker(name, corpus, **changes):
    return RankerWorker(name, TextPool.of(corpus), trial(name, **changes).method, seed=0)


def ask(worker, verb, candidates, count=1, labelled=(), labels=None, probabilities=None, vectors=None):
    question = Question(np.array(candidates), np.array(labelled, np.int64), labels, count)
    samples = {
        need: probabilities[candidates] ** [[[1]], [[2]]]
        for need in worker.needs()
        if isinstance(need, Posterior)
    }
    return getattr(worker, verb)(
        question, ModelOutputs(0.5, probabilities, vectors, samples), np.random.default_rng(0)
    ).values


def with_pool(corpus, rows, texts=None):
    pool = corpus.splits["pool"]
    texts = pool.texts.take(rows) if texts is None else pa.array(texts, pa.large_string())
    return replace(
        corpus, splits=corpus.splits | {"pool": Split(pool.ids.take(rows), texts, pool.labels[rows])}
    )


def test_uncertainty_by_hand(corpus):
    # Sums of p(1 - p): 0.18, 0.25, 0.48, 0.
    probabilities = np.array([[0.9, 0.1], [0.5, 0.0], [0.4, 0.6], [1.0, 0.0]])
    ranker = worker("uncertainty", corpus)
    assert ask(ranker, "select", range(4), 3, probabilities=probabilities).tolist() == [2, 1, 0]
    assert ask(ranker, "rank", range(4), probabilities=probabilities).tolist() == [0.5, 0.75, 1, 0.25]


def test_subword_by_hand(corpus):
    # token ##izer; em ##bed ##ding ##s
    texts = ["the cat sat", "tokenizer", "the embeddings of a tokenizer for the cat"]
    assert SubwordCounts(small_bert()).compute(texts).to_pydict() == {"pieces": [0, 2, 6], "words": [3, 1, 8]}
    three = with_pool(corpus, np.arange(3), texts)
    assert ask(worker("subword", three), "select", range(3), 3).tolist() == [2, 1, 0]
    per_word = worker("subword", three, rankers={"subword": {"per_word": True}})
    assert ask(per_word, "select", range(3), 3).tolist() == [1, 2, 0]


def test_cvirs_by_hand(corpus):
    probabilities = np.array([[0.6, 0.1, 0.2, 0.05], [0.9, 0.55, 0.3, 0.2], [0.2, 0.3, 0.65, 0.9]])
    # Ranks of the margins by label: text 0 has 1, 3, 3, 3; text 1 has 3, 1, 2, 1; text 2 has 2, 2, 1, 2.
    assert cvirs.rank_uncertainty(probabilities) == pytest.approx([2 / 8, 5 / 8, 5 / 8])
    # Predicted are 1000, 1100 and 0011. Against 1100 the first has shares 1/4, 0, 1/4, 1/2, so J = 1.5;
    # the second is the same vector and the third its complement. Against 0000, J = H(z) and f = 1.
    labels = np.array([[1, 1, 0, 0], [0, 0, 0, 0]], bool)
    first = (2 * 1.5 - (2 - 0.75 * log2(3)) - 1) / 1.5
    assert cvirs.inconsistency(probabilities >= 0.5, labels) == pytest.approx([(first + 1) / 2, 0.5, 1])
    picks = ask(worker("cvirs", corpus), "select", range(3), 3, [3, 4], labels, probabilities)
    assert picks.tolist() == [2, 1, 0]


def test_cvirs_distance_of_constant_vectors():
    vectors = np.array([[0, 0], [1, 1]], bool)
    assert cvirs.entropy_distance(vectors, vectors).tolist() == [[0, 1], [1, 0]]


@given(st.integers(0, 2**32))
def test_cvirs_ignores_the_order_of_rows_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    probabilities, order = rng.integers(0, 5, (12, 4)) / 4, rng.permutation(12)
    assert np.array_equal(
        cvirs.rank_uncertainty(probabilities)[order], cvirs.rank_uncertainty(probabilities[order])
    )


def test_alps_by_hand():
    surprisal = np.array([[3.0, 9, 4], [1, 2, 3]])
    picked = np.array([[1, 0, 1], [0, 0, 0]], bool)
    assert alps.surprisal_vectors(surprisal, picked) == pytest.approx(np.array([[0.6, 0, 0.8], [0, 0, 0]]))
    points = np.array([[0.0], [1], [3], [10], [11], [15]])
    centres = np.sort(alps.centres(points, 2, np.random.default_rng(0)), axis=0)
    assert centres.ravel() == pytest.approx([4 / 3, 12])
    assert alps.nearest_distinct(points, centres).tolist() == [1, 4]
    assert alps.nearest_distinct(points, np.array([[0.9], [0.9]])).tolist() == [1, 0]


def test_alps_picks_each_token_independently_at_its_rate():
    picked = alps.token_draws(np.arange(4000, dtype=np.uint32), 20, np.random.default_rng(0)) < 0.15
    assert picked.mean() == pytest.approx(0.15, abs=0.005)
    assert picked.sum(1).var() == pytest.approx(20 * 0.15 * 0.85, rel=0.1)


def test_surprisal_is_the_loss_of_each_real_token_in_the_unmasked_text():
    texts = ["the heart has four chambers", "short"]
    ours, lengths = padded(Surprisal(small_bert(), 16, "fp32").compute(texts)["surprisal"])
    model = transformers.AutoModelForMaskedLM.from_pretrained(small_bert())
    for row, text in enumerate(texts):
        ids = transformers.AutoTokenizer.from_pretrained(small_bert())(text, return_tensors="pt").input_ids
        losses = torch.nn.functional.cross_entropy(model(ids).logits[0], ids[0], reduction="none")
        assert ours[row, : lengths[row]] == pytest.approx([0, *losses[1:-1].tolist(), 0], abs=1e-3)


def test_alps_refuses_a_model_without_a_language_head(tmp_path):
    for loader in (transformers.AutoModel, transformers.AutoTokenizer):
        loader.from_pretrained(small_bert()).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="no trained masked-language-model head"):
        Surprisal(str(tmp_path), 16, "auto").compute(["a text"])


def test_dal_picks_from_a_cluster_that_the_labelled_set_lacks(corpus):
    vectors = np.random.default_rng(0).normal(size=(500, 8)).astype(np.float32)
    vectors[450:] += 5
    ranker = worker("dal", corpus, rankers={"dal": {"max_steps": 200, "sub_batches": 1}})
    assert ask(ranker, "select", range(100, 500), 10, range(100), vectors=vectors).min() >= 450


def test_dal_counts_earlier_picks_as_labelled(corpus):
    # Labelled texts all lie at 0, so the point farthest from them goes first. Once it counts as
    # labelled, its twins are no longer sure to be unlabelled, and the other side wins.
    vectors = np.array([[0.0]] * 10 + [[9.0]] * 10 + [[-3.0]] * 10, np.float32)

    def picked(parts):
        ranker = worker("dal", corpus, rankers={"dal": {"max_steps": 200, "sub_batches": parts}})
        return vectors[ask(ranker, "select", range(10, 30), 2, range(10), vectors=vectors), 0].tolist()

    assert picked(1) == [9, 9]
    assert picked(2) == [9, -3]


@pytest.mark.parametrize("name", RANKERS)
def test_the_same_texts_are_picked_when_the_rows_are_shuffled(name, corpus):
    rng, width = np.random.default_rng(0), len(corpus.label_keys)
    probabilities, vectors = rng.random((200, width)), rng.normal(size=(200, 8)).astype(np.float32)
    labels, picks = rng.random((20, width)) < 0.3, []
    for order in (np.arange(200), rng.permutation(200)):
        ranker = worker(name, with_pool(corpus, order), classifier={"precision": "fp32"})
        row_of = np.argsort(order)
        rows = ask(
            ranker, "select", row_of[20:], 12, row_of[:20], labels, probabilities[order], vectors[order]
        )
        picks.append(order[rows].tolist())
    assert picks[0] == picks[1]
