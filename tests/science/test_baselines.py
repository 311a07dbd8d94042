"""Each baseline against its definition, worked by hand or by brute force."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from small_runs import FINETUNE, fit, trainer

from ral_ray.classifiers.kernel.posterior import posterior_spread
from ral_ray.classifiers.kernel.text_space import Points
from ral_ray.classifiers.trainer import ModelOutputs, Posterior
from ral_ray.config.classifier import KernelConfig
from ral_ray.config.trial import Method
from ral_ray.features.texts import Context
from ral_ray.rankers import cardinality
from ral_ray.rankers.base import Question
from ral_ray.rankers.ensemble import ranker_class

BASELINES = [
    "entropy",
    "margin",
    "least-confidence",
    "cal",
    "coreset",
    "badge",
    "typiclust",
    "mmc",
    "adaptive",
]
seeds = st.integers(0, 2**32)


def ask(name, verb, labels, probabilities=None, vectors=None, count=1, seed=0, samples=None, **settings):
    """The first rows are the labelled ones, and all others are candidates."""
    kind = ranker_class(name)
    one_each = np.shape(labels)[1] > 1 and (np.sum(labels, 1) == 1).all()
    method = Method(strategy=name, classifier={"single_label": bool(one_each)})
    ranker = kind(Context(None, method, 0, kind.Settings(**settings)))
    labels, size = np.array(labels, bool), len(vectors if probabilities is None else probabilities)
    question = Question(np.arange(len(labels), size), np.arange(len(labels)), labels, count)
    model = ModelOutputs(
        np.full(labels.shape[1], 0.5), probabilities, vectors, dict.fromkeys(ranker.needs, samples)
    )
    return getattr(ranker, verb)(question, model, np.random.default_rng(seed))


def label_sets(probabilities):
    """Texts x every set of labels: its probability."""
    sets = np.array(list(product([False, True], repeat=probabilities.shape[1])))
    return np.where(sets, probabilities[:, None], 1 - probabilities[:, None]).prod(2)


def task(seed, single_label):
    """Labels of six texts, probabilities of twenty, and the distributions over classes that they imply."""
    probabilities = np.random.default_rng(seed).uniform(0.01, 0.99, (20, 4))
    if single_label:
        return np.eye(4)[[0, 1, 2, 3, 0, 1]], probabilities, probabilities / probabilities.sum(1)[:, None]
    return np.ones((6, 4)), probabilities, label_sets(probabilities)


@given(seeds, st.booleans())
def test_the_confidence_scores_are_the_usual_ones_over_classes_or_label_sets(seed, single_label):
    labels, probabilities, classes = task(seed, single_label)
    second, best = np.sort(classes[6:])[:, -2:].T
    assert ask("entropy", "score", labels, probabilities) == pytest.approx(stats.entropy(classes[6:], axis=1))
    assert np.exp(-ask("least-confidence", "score", labels, probabilities)) == pytest.approx(best)
    assert np.exp(-ask("margin", "score", labels, probabilities)) == pytest.approx(best - second)


@pytest.mark.parametrize("name", ["entropy", "margin", "least-confidence"])
def test_thousands_of_labels_round_no_scores_together(name):
    probabilities = np.repeat([[0.0], [0.3], [0.4], [0.35]], 7000, axis=1).astype(np.float32)
    assert ask(name, "select", np.zeros((1, 7000)), probabilities, count=3).tolist() == [2, 3, 1]


@given(seeds, st.booleans())
def test_cal_is_the_mean_divergence_from_the_nearest_labelled_texts(seed, single_label):
    labels, probabilities, classes = task(seed, single_label)
    vectors = np.random.default_rng(seed).normal(size=(20, 5))
    nearest = np.argsort(cdist(vectors[6:], vectors[:6]))[:, :3]
    expected = stats.entropy(classes[nearest], classes[6:, None], axis=2).mean(1)
    assert ask("cal", "score", labels, probabilities, vectors, neighbours=3) == pytest.approx(expected)


@given(seeds)
def test_bald_is_the_mutual_information_of_each_label_with_the_draw(seed):
    samples = np.random.default_rng(seed).uniform(0.01, 0.99, (5, 3, 4))
    coins = np.stack([samples, 1 - samples], axis=-1)
    expected = stats.entropy(coins, coins.mean(0, keepdims=True), axis=-1).mean(0).sum(1)
    scores = ask("bald", "score", np.ones((1, 4)), np.zeros((6, 4)), samples=samples)
    assert scores[:3] == pytest.approx(expected) and scores[3:].max() < 0


def test_the_kernels_posterior_is_that_of_a_gaussian_process():
    rng = np.random.default_rng(0)
    vectors, targets = rng.normal(size=(40, 3)), rng.normal(size=(30, 1))
    vectors /= np.linalg.norm(vectors, axis=1)[:, None]
    settings = KernelConfig(rbf_weight=1, rbf_sharpness=1, term_weight=0, linear_weight=0, ridge=0.5)
    # It finds the likeliest amplitude by gradient descent.
    noise = kernels.WhiteKernel(0.5, "fixed")
    process = GaussianProcessRegressor(kernels.ConstantKernel() * (kernels.RBF(1, "fixed") + noise))
    process.fit(vectors[:30], targets)
    amplitude = process.kernel_.k1.constant_value
    expected = np.sqrt(process.predict(vectors[30:], return_std=True)[1] ** 2 - 0.5 * amplitude)
    points = Points(vectors, csr_array((40, 1)))
    spread = posterior_spread(points[30:], points[:30], amplitude * process.alpha_, settings)
    assert spread[:, 0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("classifier", [{}, FINETUNE, {"kind": "finetune", "epochs": 1}])
def test_samples_vary_around_the_prediction_and_leave_the_model_as_it_was(classifier, corpus):
    fitted, need = trainer(corpus, **classifier), Posterior(draws=6, candidates=50)
    fit(fitted, corpus, 60)
    first, again = (fitted.outputs([need, "probabilities"], np.arange(60, 200), np.arange(60)) for _ in "12")
    samples = first.samples[need]
    assert samples.shape == (6, 50, len(corpus.label_keys)) and samples.std(0).mean() > 1e-4
    assert np.abs(np.median(samples, 0) - first.probabilities[60:110]).mean() < 0.02
    assert np.array_equal(samples, again.samples[need])
    assert np.array_equal(first.probabilities, again.probabilities) and first.probabilities[:60].all()


def test_coreset_by_hand():
    # 10 is farthest from 0. Then 9 has a near neighbour, so 5 follows, and -2 after it.
    vectors = np.array([[0.0], [9], [10], [5], [-2], [1]])
    assert ask("coreset", "score", [[1]], vectors=vectors) == pytest.approx([9, 10, 5, 2, 1])
    assert ask("coreset", "select", [[1]], vectors=vectors, count=3).tolist() == [2, 3, 4]


@given(seeds, st.booleans())
def test_badge_is_k_means_plus_plus_on_the_explicit_gradients(seed, single_label):
    labels, probabilities, classes = task(seed, single_label)
    vectors = np.random.default_rng(seed).normal(size=(20, 5))
    errors = classes - np.eye(4)[classes.argmax(1)] if single_label else probabilities - probabilities.round()
    gradients = np.einsum("il,id->ild", errors, vectors).reshape(20, -1)[6:]
    lengths, rng = np.linalg.norm(gradients, axis=1), np.random.default_rng(seed)
    picks = [lengths.argmax()]
    for _ in range(5):
        weights = cdist(gradients, gradients[picks], "sqeuclidean").min(1)
        picks.append(rng.choice(14, p=weights / weights.sum()))
    assert ask("badge", "score", labels, probabilities, vectors) == pytest.approx(lengths)
    assert (ask("badge", "select", labels, probabilities, vectors, 6, seed) - 6).tolist() == picks


def test_typiclust_takes_the_middle_of_the_largest_clusters_that_lack_labels():
    def cluster(middle, radius):
        return [middle + np.sign(step) * step**2 for step in range(-radius, radius + 1)]

    points = np.array([0.5, *cluster(0, 6), *cluster(1000, 3), *cluster(2000, 4), 9000])[:, None]

    def picks(count):
        return points[
            ask("typiclust", "select", [[1]], vectors=points, count=count, max_clusters=4, neighbours=2), 0
        ]

    # The cluster at 0 is the largest but has a labelled text, and the one at 9000 is too small.
    assert picks(3).tolist() == [2000, 1000, 0]
    assert abs(picks(4)[3] - 2000) < 20


def test_mmc_by_hand():
    # Among the labelled texts one high probability means one label, and two mean two.
    known = [[0.9, 0.05, 0.05]] * 20 + [[0.05, 0.9, 0.9]] * 20
    labels = [[1, 0, 0]] * 20 + [[0, 1, 1]] * 20
    probabilities = np.array([*known, [0.01, 0.3, 0.02], [0.4, 0.0, 0.35]])
    assert ask("mmc", "score", labels, probabilities) == pytest.approx([0.01 + 0.7 + 0.02, 0.6 + 0.65])


def test_adaptive_criteria_by_hand():
    values = np.array([[0, 0, 0], [0, 0, 0], [2, 0.5, -1.5], [-4, -0.25, -1], [3, 1, 2]])
    # Margins of 0.5 + 1.5, 0.25 and 1. The labelled texts have 1.5 labels on average, these 2, 0 and 3.
    scores = ask("adaptive", "score", [[1, 0, 0], [0, 1, 1]], expit(values))
    assert np.square(scores) == pytest.approx([0.5 / 2, 1.5 / 0.25, 1.5 / 1])
    assert cardinality.approximate_error(values[2:]) == pytest.approx(0.5 + 0.75 + 0)


@given(seeds)
def test_adaptive_takes_the_proposal_that_leaves_the_least_error(seed):
    rng = np.random.default_rng(seed)
    values, vectors, labels = rng.normal(size=(40, 5)), rng.normal(size=(40, 3)), rng.random((10, 5)) < 0.4
    vectors /= np.linalg.norm(vectors, axis=1)[:, None]
    margins = [min(row[row > 0], default=0) - max(row[row < 0], default=0) for row in values[10:]]
    gaps = np.abs((values[10:] > 0).sum(1) - labels.sum(1).mean())
    proposals = [10 + np.argsort(margins)[:3], 10 + np.argsort(-gaps, kind="stable")[:3]]

    def error(batch):
        inputs, targets = vectors[[*range(10), *batch]], 2.0 * np.vstack([labels, values[batch] > 0]) - 1
        centred = inputs - inputs.mean(0)
        weights = np.linalg.solve(centred.T @ centred + np.eye(3), centred.T @ targets)
        return cardinality.approximate_error((vectors[10:] - inputs.mean(0)) @ weights + targets.mean(0))

    picks = ask("adaptive", "select", labels, expit(values), vectors, 3, trade_offs=2)
    assert set(picks) == set(min(proposals, key=error))


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize(("width", "chance"), [(1, 0.0), (3, 1.0), (3, 0.5)])
def test_copies_of_one_text_and_certain_predictions_still_fill_a_batch(name, width, chance):
    probabilities, vectors = np.full((9, width), chance, np.float32), np.ones((9, 2), np.float32)
    arrays = np.zeros((1, width)), probabilities, vectors
    assert sorted(ask(name, "select", *arrays, count=8)) == list(range(1, 9))
    assert np.isfinite(ask(name, "score", *arrays)).all()
