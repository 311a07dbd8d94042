from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import PairwiseKernel
from small_runs import bought, context, play, small_corpus, trial

from ral_ray.classifiers.kernel.ridge import kernel
from ral_ray.classifiers.kernel.text_space import TextSpace
from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import SHARD_SIZE
from ral_ray.rankers.base import Question
from ral_ray.rankers.rare_labels import LabelNames, RareLabels, RareUncertainty
from ral_ray.rankers.shortlist import Shortlist
from ral_ray.strategies.base import LearnerState
from ral_ray.strategies.ral_plus.agent import BanditAgent, PendingQueries
from ral_ray.strategies.ral_plus.strategy import RalPlus, _looked_at, horizon


def test_rare_labels_count_for_more(corpus):
    question = Question(np.array([1, 0]), np.arange(2, 5), np.array([[True, False]] * 3), 1)
    model = ModelOutputs(None, np.array([[0.8, 0.1], [0.0, 0.5]]), None)
    assert RareLabels(context(corpus)).score(question, model, None) == pytest.approx([0.5, 0.8 / 4 + 0.1])
    assert RareUncertainty(context(corpus)).score(question, model, None) == pytest.approx(
        [0.25, 0.16 / 4 + 0.09]
    )


def test_label_names_find_the_text_that_names_the_one_label_without_an_example(corpus):
    pool, count = corpus.splits["pool"], len(corpus.label_names)
    texts = pa.array([*corpus.label_names, *pool.texts[count:].to_pylist()], pa.large_string())
    ranker = LabelNames(context(replace(corpus, splits=corpus.splits | {"pool": replace(pool, texts=texts)})))
    candidates = np.arange(600)
    for missing in range(count):
        labels = np.tile(np.arange(count) != missing, (500, 1))
        assert ranker.score(Question(candidates, candidates[:0], labels, 5), None, None).argmax() == missing


def test_variance_removed_is_that_of_a_gaussian_process(corpus):
    space = TextSpace.of(context(corpus))
    points = space.points("pool", np.arange(40))
    gram = kernel(points, points, space.settings).astype(float)
    lookup = PairwiseKernel(metric=lambda a, b, gamma: gram[int(a[0]), int(b[0])])

    def variance_of_references(known):
        process = GaussianProcessRegressor(lookup, alpha=space.settings.ridge, optimizer=None).fit(
            np.c_[known], np.zeros(len(known))
        )
        return process.predict(np.c_[30:40], return_std=True)[1] ** 2

    shortlist, weights = (
        Shortlist(space, np.arange(20), np.arange(20, 30), np.arange(30, 40)),
        np.arange(10.0),
    )
    shortlist.take(2)
    known = [*range(20), 22]
    expected = (variance_of_references(known) - variance_of_references([*known, 25])) @ weights
    assert shortlist.variance_removed(weights)[5] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("strategy", ["ral-plus", "variance", "rare-uncertainty"])
def test_a_batch_has_few_near_duplicates(strategy, corpus):
    pool, originals = corpus.splits["pool"], np.arange(600) % 60
    texts = pa.array(
        [f"{pool.texts[original]} ({row})" for row, original in enumerate(originals)], pa.large_string()
    )
    copies = replace(
        corpus, splits=corpus.splits | {"pool": replace(pool, texts=texts, labels=pool.labels[originals])}
    )
    original_of = dict(zip(pool.ids.to_pylist(), originals, strict=True))

    def distinct(strategy):
        batch = play(trial(strategy, budget=15), copies)[1].ids
        return len({original_of[text_id] for text_id in batch})

    assert distinct(strategy) >= 12 > 6 > distinct("uncertainty")


def test_a_text_earns_more_for_a_surprise_on_a_label_that_it_reaches():
    orders = PendingQueries(None, None, np.array([[0.9, 0.5]] * 2), np.array([[2.0, 0.0]] * 2))
    assert np.exp(orders.rewards(np.array([[True, True], [False, False]]))) == pytest.approx([0.02, 1.62])


@pytest.mark.parametrize("learn", [True, False])
def test_the_agent_learns_to_follow_the_ranker_that_foretells_its_rewards(learn, corpus):
    settings, classifier = (
        RalPlus.Settings(plus_rankers=["subword"], learn=learn),
        trial("random").method.classifier,
    )
    agent, rng, width = (
        BanditAgent(TextPool.of(corpus), settings, classifier, 0),
        np.random.default_rng(0),
        len(corpus.label_keys),
    )
    ranks = rng.random((600, 1)).astype(np.float32)
    model = ModelOutputs(np.full(width, 0.3), np.full((600, width), 0.1, np.float32), None)
    question = Question(np.arange(10, 600), np.arange(10), np.zeros((10, width), bool), 40)
    for _ in range(6):
        rows = agent.act(question, model, ranks, rng)
        diagnostics = agent.learn(rows, np.repeat(ranks[rows] > 0.7, width, axis=1), rng)
    assert (ranks[rows].mean() > 0.8) == learn
    assert (diagnostics["reliance/subword"] > 0.3) == learn


def test_ral_plus_finds_more_examples_of_the_rarest_labels_than_random_selection():
    corpus = small_corpus(max_pool=2000, min_label_count=100)
    gold, ids = corpus.splits["pool"].labels.toarray(), corpus.splits["pool"].ids.to_pylist()
    rarest = gold[:, gold.sum(0) <= np.median(gold.sum(0))]

    def found(strategy):
        rounds = play(trial(strategy, budget=200, update_sizes=[200], agent={"window": 50}), corpus)
        return rarest[np.isin(ids, bought(rounds))].sum()

    assert found("ral-plus") > 1.25 * found("random")


@given(st.integers(1, 200_000), st.floats(0, 0.999), st.integers(1, 3000), st.booleans())
def test_enough_candidates_are_looked_at_and_no_more(pool_size, share, count, in_order):
    order = np.arange(pool_size) if in_order else np.random.default_rng(0).permutation(pool_size)
    labelled, candidates = np.split(order, [int(share * pool_size)])
    state = LearnerState(0, 0, 1, labelled, None, candidates, labelled, count, count, count, 0)
    seen = _looked_at(state, count, RalPlus.Settings())
    assert min(count, len(candidates)) <= len(seen) <= max(10 * SHARD_SIZE, 4 * count + SHARD_SIZE)
    if count < 100 and share < 0.5:
        assert seen.max() < horizon(len(labelled), 15) + SHARD_SIZE
