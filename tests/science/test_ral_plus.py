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
from ral_ray.experiment.simulation import Dataset, Simulation
from ral_ray.features.shards import SHARD_SIZE
from ral_ray.rankers.base import Question, Ranker
from ral_ray.rankers.rare_labels import LabelNames, RareLabels, RareUncertainty
from ral_ray.rankers.shortlist import Shortlist
from ral_ray.strategies.base import LearnerState
from ral_ray.strategies.ral_plus.selection import priority_sample, take_greedily
from ral_ray.strategies.ral_plus.strategy import RalPlus, _looked_at, horizon
from ral_ray.util.executor import Executor


class Longest(Ranker):
    def score(self, question, model, rng):
        return np.array([len(text) for text in self.context.texts.read("pool", question.candidates)])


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


@given(st.lists(st.floats(0.01, 100), min_size=2, max_size=30), st.integers(2, 30))
def test_a_priority_sample_gives_an_unbiased_sum(sizes, count):
    sizes, rng = np.array(sizes), np.random.default_rng(0)
    samples = (priority_sample(sizes, count, 1 - rng.random(len(sizes))) for _ in range(1000))
    sums = [sizes[positions] @ factors for positions, factors in samples]
    assert np.mean(sums) == pytest.approx(sizes.sum(), rel=0.1)


def test_the_lazy_search_takes_what_a_full_one_takes(corpus):
    space, importance = TextSpace.of(context(corpus)), np.random.default_rng(0).random(200, np.float32)
    lazy, full = (Shortlist(space, np.arange(20), np.arange(20, 300), np.arange(300, 500)) for _ in "ab")
    picks = take_greedily(lazy, np.tile(importance, (280, 1)), np.zeros(280), 20)
    for _ in range(20):
        full.take_best(full.variance_removed(importance))
    assert len(np.intersect1d(picks, full.rows[full.taken])) >= 18


def test_a_rankers_weight_decides_how_far_its_opinion_counts(corpus):
    pool = corpus.splits["pool"]
    length_of = dict(zip(pool.ids.to_pylist(), map(len, pool.texts.to_pylist()), strict=True))

    def mean_length(weight):
        agent = {"plus_rankers": [f"{__name__}:Longest"], "weights": {f"ranker/{__name__}:Longest": weight}}
        return np.mean([length_of[each] for each in play(trial("ral-plus", agent=agent), corpus)[1].ids])

    assert mean_length(3) > 1.5 * mean_length(0) > 2 * mean_length(-3)


def test_a_kept_kernel_changes_no_pick(corpus):
    simulation = Simulation(trial("ral-plus"), Dataset.of(corpus), Executor())
    simulation.learner.strategy.keep_kernel()
    assert bought(simulation.step() for _ in range(3)) == bought(play(trial("ral-plus"), corpus))


def test_a_chosen_start_is_nearer_to_the_pool_than_a_random_one(corpus):
    space = TextSpace.of(context(corpus))
    vectors, ids = space.points("pool", np.arange(600)).embeddings, corpus.splits["pool"].ids.to_pylist()

    def nearness(seed, chosen):
        [first] = play(trial("ral-plus", seeds=[seed], budget=0, agent={"choose_initial": chosen}), corpus)
        return (vectors @ vectors[np.isin(ids, first.ids)].T).max(1).mean()

    assert min(nearness(seed, True) for seed in range(3)) > max(nearness(seed, False) for seed in range(3))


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
