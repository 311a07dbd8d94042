"""Checks the baselines against other libraries on the same arrays, and times them on a large pool.

    pip install --no-deps --target /tmp/peers scikit-activeml==1.0.1 small-text==1.4.1 \
        makefun iteration-utilities dill
    PYTHONPATH=/tmp/peers python -m benchmarks.baselines peers
    python -m benchmarks.baselines scale [TEXTS]

The peers know one label a text. They get many labels as a class for each set of labels.
"""

import resource
import sys
import time
import warnings
from itertools import count, product
from unittest.mock import Mock, patch

import numpy as np
from scipy.special import expit

from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.config.trial import Method
from ral_ray.features.texts import Context
from ral_ray.rankers import diversity
from ral_ray.rankers.base import Question
from ral_ray.rankers.ensemble import ranker_class

BASELINES = "entropy margin least-confidence cal bald coreset badge typiclust mmc adaptive"
BATCH = 50


class Arrays:
    """A random pool whose first rows are labelled."""

    def __init__(self, texts, labelled, labels, width, single_label=False, dtype=np.float64):
        rng = np.random.default_rng(0)
        self.method = Method(strategy="random", classifier={"single_label": single_label})
        self.vectors = rng.standard_normal((texts, width), dtype)
        self.probabilities = expit(2 * rng.standard_normal((texts, labels), dtype) - 2)
        self.samples = expit(rng.standard_normal((10, min(texts - labelled, 10_000), labels), dtype))
        gold = rng.random((labelled, labels)) < self.probabilities[:labelled]
        if single_label:
            gold = np.eye(labels, dtype=bool)[rng.integers(labels, size=labelled)]
        self.question = Question(np.arange(labelled, texts), np.arange(labelled), gold, BATCH)

    def ask(self, name, rng=None):
        ranker = ranker_class(name)(Context(None, self.method, 0))
        thresholds = np.full(self.probabilities.shape[1], 0.5, np.float32)
        model = ModelOutputs(
            thresholds, self.probabilities, self.vectors, dict.fromkeys(ranker.needs, self.samples)
        )
        return ranker.select(self.question, model, rng or np.random.default_rng(0))


def as_classes(probabilities, single_label):
    if single_label:
        return probabilities / probabilities.sum(-1, keepdims=True)
    sets = np.array(list(product([False, True], repeat=probabilities.shape[-1])))
    return np.where(sets, probabilities[..., None, :], 1 - probabilities[..., None, :]).prod(-1)


def without_origin(squared_distances):
    """scikit-activeml's BADGE counts the zero gradient as a centre, which k-means++ does not."""
    calls = count()
    return lambda gradients, picks, nearest=None: squared_distances(
        gradients, picks, np.inf if next(calls) == 1 else nearest
    )


def peer_picks(arrays, single_label):
    """Our ranker, its settings, the peer, and the rows that the peer picks."""
    from skactiveml import pool
    from skactiveml.base import SkactivemlClassifier
    from small_text import query_strategies

    vectors, question = arrays.vectors, arrays.question
    classes = as_classes(arrays.probabilities, single_label)
    row_of = {vector.tobytes(): row for row, vector in enumerate(vectors)}
    known = np.where(np.arange(len(vectors)) < len(question.labelled), 0, np.nan)
    model = Mock(SkactivemlClassifier, missing_label=np.nan)
    model.predict_proba = lambda given: classes[[row_of[vector.tobytes()] for vector in given]]

    def activeml(strategy, **model):
        return strategy.query(vectors, known, batch_size=BATCH, **model)

    def small_text(strategy):
        fixed = Mock(predict_proba=lambda _: classes.copy(), embed=lambda *_, **__: (vectors, classes))
        return strategy.query(fixed, vectors, question.candidates, question.labelled, None, BATCH)

    fitted = {"clf": model, "fit_clf": False}
    for name, method, strategy in [
        ("entropy", "entropy", query_strategies.PredictionEntropy()),
        ("margin", "margin_sampling", query_strategies.BreakingTies()),
        ("least-confidence", "least_confident", query_strategies.LeastConfidence()),
    ]:
        yield name, {}, "scikit-activeml", activeml(pool.UncertaintySampling(method), **fitted)
        yield name, {}, "small-text", small_text(strategy)
    yield "cal", {}, "scikit-activeml", activeml(pool.ContrastiveAL({"n_neighbors": 10}, eps=1e-30), **fitted)
    if not single_label:  # The others read no labels, or have no form with a class for each set.
        return
    draws = as_classes(arrays.samples, single_label)
    scores = pool.batch_bald(draws, batch_size=1)[0]
    yield "bald", {}, "scikit-activeml", question.candidates[np.argsort(-scores)[:BATCH]]
    sampled = Mock(predict_proba=lambda *_, **__: draws.transpose(1, 0, 2))
    positions = query_strategies.BALD().query(sampled, None, np.arange(draws.shape[1]), None, None, BATCH)
    yield "bald", {}, "small-text", question.candidates[positions]
    yield "coreset", {}, "scikit-activeml", activeml(pool.CoreSet())
    # small-text mixes up rows with positions among the candidates, so it gets an order in which they agree.
    order = np.concatenate([question.candidates, question.labelled])
    rows = np.split(np.arange(len(order)), [len(question.candidates)])
    positions = query_strategies.greedy_coreset(vectors[order], *rows, BATCH, "euclidean")
    yield "coreset", {}, "small-text", question.candidates[positions]
    # Both sides get the same random numbers, and the same clusters.
    with patch("skactiveml.base.check_random_state", lambda *_, **__: np.random.RandomState(0)):
        theirs = activeml(pool.Badge(), **fitted)
        yield "badge", {"rng": np.random.RandomState(0)}, "scikit-activeml", theirs
        with patch.object(pool._badge, "_d_2", without_origin(pool._badge._d_2)):
            theirs = activeml(pool.Badge(), **fitted)
        yield "badge", {"rng": np.random.RandomState(0)}, "... less origin", theirs
    sizes = np.arange(len(question.labelled) + BATCH) + 40  # no two alike, since ties are broken at random
    clusters = np.repeat(np.arange(len(sizes)), sizes)[: len(vectors)]
    given = type("Given", (), {"__init__": lambda *_, **__: None, "fit_predict": lambda *_: clusters})
    with patch.object(diversity, "k_means", lambda *_: np.roll(clusters, -len(question.labelled))):
        yield "typiclust", {}, "scikit-activeml", activeml(pool.TypiClust(cluster_algo=given, k=20))


def peers():
    warnings.simplefilter("ignore")
    for single_label in (True, False):
        arrays = Arrays(texts=5215, labelled=20, labels=6, width=16, single_label=single_label)
        for name, settings, peer, theirs in peer_picks(arrays, single_label):
            shared = len(np.intersect1d(arrays.ask(name, **settings), theirs))
            task = "one label" if single_label else "label sets"
            print(f"{name:17} {task:11} {peer:16} {shared} of {BATCH} picks agree")


def scale(texts="1000000"):
    arrays = Arrays(int(texts), labelled=1000, labels=89, width=384, dtype=np.float32)
    for name in BASELINES.split():
        started = time.process_time()
        arrays.ask(name)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{name:17} {time.process_time() - started:5.1f} CPU s, peak so far {peak:.1f} GB", flush=True)


if __name__ == "__main__":
    {"peers": peers, "scale": scale}[sys.argv[1]](*sys.argv[2:])
