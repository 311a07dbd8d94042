"""Corpora on which a plain kernel goes wrong, and what an exported model gives away."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.special import logit
from sklearn.linear_model import Lasso
from small_runs import Run, fit, macro_f1, small_bert, trainer
from small_runs import settings as sweep

from ral_ray import Model, export_trial
from ral_ray.classifiers.kernel.combiner import Cooccurrence
from ral_ray.classifiers.kernel.sparse import SparseExpert, _descend, _lasso_problems
from ral_ray.config.classifier import KernelConfig
from ral_ray.corpus.summary import summarise
from ral_ray.features.terms import TermCounts


def with_splits(corpus, change):
    return replace(corpus, splits={name: change(split) for name, split in corpus.splits.items()})


def with_one_label(split):
    first = split.labels.toarray().argmax(1)
    return replace(split, labels=csr_array(first[:, None] == np.arange(split.labels.shape[1])))


def test_a_label_that_hangs_on_one_word_of_a_long_text_is_found(corpus):
    rng, words = np.random.default_rng(0), np.array([f"w{number}" for number in range(3000)])

    def made_up(split):
        labels = rng.random(split.labels.shape) < 0.15
        texts = [
            " ".join([*rng.choice(words, 300), *(f"key{at}" for at in np.flatnonzero(row))]) for row in labels
        ]
        return replace(split, texts=pa.array(texts, pa.large_string()), labels=csr_array(labels))

    corpus, scores = with_splits(corpus, made_up), {}
    for terms in (0, 16):
        fit(learner := trainer(corpus, kernel={"sparse_terms": terms}), corpus, 100)
        scores[terms] = macro_f1(learner, corpus)
    assert scores[16] > 0.97 and scores[16] > scores[0] + 0.05


def test_the_lasso_is_scikit_learns_on_standardised_terms():
    rng = np.random.default_rng(0)
    design = (rng.random((2000, 8)) < 0.3).astype(np.float32)
    labels = design[:, :2].any(1) ^ (rng.random(2000) < 0.1)
    chosen, *problems = _lasso_problems(csr_array(design.T), labels[:, None], KernelConfig())
    weights = _descend(*problems)
    alpha = 2.5 * labels.std() / np.sqrt(len(labels))
    expected = Lasso(alpha, positive=True).fit(design / design.std(0), labels).coef_ / design.std(0)
    assert weights[0] == pytest.approx(expected[chosen[0]], abs=3e-3)


@settings(deadline=None)
@given(st.integers(1, 40), st.integers(0, 999))
def test_a_texts_own_labels_never_reach_its_sparse_scores(count, seed):
    rng = np.random.default_rng(seed)
    counts = csr_array((rng.random((count, 30)) < rng.random()).astype(np.float32))
    labels, known = rng.random((count, 3)) < 0.4, rng.random((count, 3)) < 0.9
    flipped, lenient = labels ^ (np.arange(count) == 0)[:, None], KernelConfig(sparse_penalty=0.1)
    first, second = (SparseExpert.fit(counts, own & known, known, lenient)[1] for own in (labels, flipped))
    assert np.isfinite(first).all() and np.array_equal(first[0], second[0])


def test_a_word_that_only_unlabelled_texts_have_points_to_their_label(corpus):
    pool = corpus.splits["pool"]
    has = pool.labels.toarray()[:, 0]
    marked = has & (np.arange(len(pool)) >= 100)
    texts = [
        f"{text} qzxwv" if mark else text for text, mark in zip(pool.texts.to_pylist(), marked, strict=True)
    ]
    corpus = replace(
        corpus, splits=corpus.splits | {"pool": replace(pool, texts=pa.array(texts, pa.large_string()))}
    )
    scores = {}
    for weight in (0, 0.17):
        fit(
            learner := trainer(corpus, kernel={"shared_terms_weight": weight, "profile_weight": 0}),
            corpus,
            100,
        )
        scores[weight] = logit(learner.probabilities(np.arange(100, len(pool)))[:, 0])
    gains = scores[0.17] - scores[0]
    assert gains[has[100:]].mean() > gains[~has[100:]].mean() + 0.1


@settings(deadline=None)
@given(st.integers(2, 30), st.integers(0, 999))
def test_a_labelled_texts_cooccurrence_is_that_of_a_fit_without_it(count, seed):
    rng = np.random.default_rng(seed)
    labels, chances = rng.random((count, 5)) < 0.4, rng.random((count, 5))
    without = Cooccurrence.fit(labels[1:])(chances[:1], None)
    assert Cooccurrence.fit(labels)(chances, labels)[:1] == pytest.approx(without, abs=1e-6)


@pytest.mark.parametrize("count", [20, 200])
@pytest.mark.parametrize("share", [0.95, 1])
def test_a_label_on_nearly_every_text_is_predicted_and_harms_no_other(corpus, share, count):
    rng = np.random.default_rng(0)

    def with_common(split):
        return replace(split, labels=csr_array(np.c_[split.labels.toarray(), rng.random(len(split)) < share]))

    keys, names = [*corpus.label_keys, "all"], [*corpus.label_names, "clinical finding"]
    common = with_splits(replace(corpus, label_keys=keys, label_names=names), with_common)
    fit(plain := trainer(corpus), corpus, count)
    fit(learner := trainer(common), common, count)
    assert learner.predict("test")[:, -1].mean() > 0.97
    others = (macro_f1(learner, common) * len(keys) - 1) / (len(keys) - 1)
    assert others > macro_f1(plain, corpus) - 0.03


def test_one_label_a_text_is_recognised_by_the_pool_alone(corpus):
    splits = corpus.splits
    assert not summarise(
        replace(corpus, splits=splits | {"test": with_one_label(splits["test"])})
    ).single_label
    assert summarise(replace(corpus, splits=splits | {"pool": with_one_label(splits["pool"])})).single_label


@pytest.mark.parametrize("classifier", [{}, {"kind": "finetune", "epochs": 1}])
def test_with_one_label_a_text_exactly_one_is_predicted(corpus, classifier):
    corpus = with_splits(corpus, with_one_label)
    fit(learner := trainer(corpus, single_label=True, **classifier), corpus, 60)
    assert (learner.predict("test").sum(1) == 1).all()
    assert learner.probabilities(np.arange(50)).sum(1) == pytest.approx(1, abs=1e-5)


def test_a_sweep_says_that_texts_have_one_label_and_reports_accuracy(corpus, tmp_path):
    pool = with_one_label(corpus.splits["pool"])
    labels = [f"kind{at}" for at in pool.labels.toarray().argmax(1)]
    pd.DataFrame({"text": pool.texts.to_pylist(), "label": labels}).to_csv(tmp_path / "one.csv", index=False)
    config = sweep(datasets=["one.csv"], strategies=["random"], budget=15, data={"min_label_count": 1})
    assert "exactly one is predicted" in Run(tmp_path, config, "--local").finish().log
    curves = pd.DataFrame(json.loads(next(tmp_path.rglob("trial.json")).read_bytes())["rounds"])
    assert curves["accuracy"].tolist() == pytest.approx(curves["micro_f1"].tolist())
    export_trial(tmp_path / config["output"], "one/random-u15/seed0", tmp_path / "model", tmp_path)
    assert {
        len(found.labels) for found in Model(tmp_path / "model").predict(pool.texts[:40].to_pylist())
    } == {1}


@pytest.mark.parametrize(("least_texts", "gives_away"), [(1, True), (5, False)])
def test_a_model_holds_nothing_that_singles_out_an_unlabelled_text(corpus, least_texts, gives_away):
    pool = corpus.splits["pool"]
    texts = [*pool.texts[:-6].to_pylist(), *["Qzxwv was seen on the third ward"] * 4, "a", "b"]
    corpus = replace(
        corpus, splits=corpus.splits | {"pool": replace(pool, texts=pa.array(texts, pa.large_string()))}
    )
    learner = trainer(corpus, model=small_bert(), kernel={"least_texts": least_texts, "neighbours_weight": 0})
    fit(learner, corpus, 40)
    arrays = learner.model().fitted.arrays()
    [[rare], [absent]] = TermCounts().compute(["qzxwv", "vwxzq"])["terms"].to_pylist()
    assert (arrays["kernel/projection/idf"][rare] != arrays["kernel/projection/idf"][absent]) == gives_away
    assert rare not in arrays["kernel/combiner/profiles/terms"]
    closest = (learner.representations(np.arange(40, 600)) @ arrays["kernel/projection/anchors"].T).max()
    assert (closest > 0.99) == gives_away
