"""Results made up for the report's tests: from given curves, or from a seeded imitation of a sweep."""

import dataclasses
from itertools import product

import numpy as np
import pandas as pd

from ral_ray.corpus.summary import CorpusSummary
from ral_ray.reporting.measurements import LABEL_SCORES, TRIAL_KEYS
from ral_ray.reporting.results import Results

CURVE_COLUMNS = [
    *TRIAL_KEYS,
    *["episode", "round", "labels", "macro_f1", "micro_f1", "added", "seen", "annotations"],
    *["optimiser_steps", "classes_covered", "validation_labels", "select_seconds", "train_seconds", "device"],
]


def trial(strategy, size, seed, scores, *, dataset="data", episode=0, annotations=None):
    """The rounds of one episode, from macro-F1 by label count. `size` is None for an agent."""
    labels = list(scores)
    return [
        {
            **dict(zip(TRIAL_KEYS, (dataset, "", strategy, size, seed), strict=True)),
            "episode": episode,
            "round": index,
            "labels": count,
            "macro_f1": scores[count],
            "micro_f1": scores[count] ** 0.5,
            "added": count - (labels[index - 1] if index else 0),
            "seen": None if size else 50 * index,
            "annotations": annotations[index] if annotations else count,
            "optimiser_steps": 10 * (index + 1),
            "classes_covered": round(40 * scores[count] ** 0.3),
            "validation_labels": 500,
            "select_seconds": 0.1 if size else 3.5,
            "train_seconds": 1.0,
            "device": "cpu",
        }
        for index, count in enumerate(labels)
    ]


def ending_at(strategy, size, finals, **options):
    """A straight curve for each seed."""
    return [
        trial(strategy, size, seed, {100: 0.2, 300: final}, **options) for seed, final in enumerate(finals)
    ]


def results_of(*trials, baselines=None, unfinished=(), rankers=(), ceilings=(), corpora=()):
    """`unfinished` lists trial keys; `baselines` names those that are not `random`, by strategy."""
    rows = [row for rounds in trials for row in rounds]
    unfinished, rankers, ceilings = (
        [(row[0], "", *row[1:]) for row in t] for t in (unfinished, rankers, ceilings)
    )
    keys = dict.fromkeys([*(tuple(row[key] for key in TRIAL_KEYS) for row in rows), *unfinished])
    default = "random" if any(key[2] == "random" for key in keys) else None
    states = [(*key, key not in unfinished, (baselines or {}).get(key[2], default), None) for key in keys]

    def table(rows, columns):
        return pd.DataFrame(list(rows), columns=columns).astype({"update_size": "Int64"})

    return Results(
        name="example",
        selections=table([], [*TRIAL_KEYS, "episode", "round", "id", "new"]),
        label_scores=table([], [*TRIAL_KEYS, "label", "test_texts", *LABEL_SCORES]),
        rounds=table(rows, CURVE_COLUMNS).astype({"seen": "Int64"}),
        rankers=table(rankers, [*TRIAL_KEYS, "ranker", "scoring_seconds", "feature_seconds"]),
        reliance=table([], [*TRIAL_KEYS, "labels", "ranker", "share"]),
        ceilings=pd.DataFrame(
            ceilings, columns=["dataset", "setting", "seed", "labels", "macro_f1", "micro_f1"]
        ),
        trials=table(states, [*TRIAL_KEYS, "finished", "baseline", "traceback"]).assign(
            two_classifiers=False
        ),
        corpora={corpus.name: corpus for corpus in corpora},
        config={"budget": 1000, "classifier": {"kind": "frozen"}},
        versions={"ral-ray": "0.1.0"},
    )


def corpus(name="data", labels=None, problems=()):
    labels = labels or [f"class {index}" for index in range(40)]
    return CorpusSummary(
        name=name,
        fingerprint="abc123",
        texts={"pool": 12000, "validation": 500, "test": 2000},
        label_counts={label: int(5000 / (index + 1) ** 1.3) for index, label in enumerate(labels)},
        labels_per_text=1.7,
        median_words=31,
        labels_without_test_example=2,
        problems=list(problems),
    )


def sweep(strategies=("random", "alps"), agents=("ral",), sizes=(100,), seeds=3, episodes=1, budget=1000):
    rng = np.random.default_rng(0)
    arms = [*product(strategies, sizes), *product(agents, [None])]
    trials, rankers = [], []
    for index, (strategy, size) in enumerate(arms):
        for seed in range(seeds):
            annotated = 100
            for episode in range(1 if size else episodes):
                steps = np.full(budget, size) if size else rng.binomial(50, 0.4 + 0.1 * episode, budget) + 1
                labels = np.unique(100 + np.minimum([0, *steps.cumsum()], budget))
                gain = (0.008 * index + rng.normal(0, 0.004, labels.size)) * (labels > 100)
                scores = 0.7 * labels / (labels + 250) + 0.01 * seed + gain
                annotations = annotated + np.maximum(labels - 100 - 300 * min(episode, 2), 0)
                annotated = annotations[-1]
                curve = dict(zip(labels, scores, strict=True))
                trials.append(trial(strategy, size, seed, curve, episode=episode, annotations=[*annotations]))
            for ranker in [strategy] if size else ["alps", "dal"]:
                rankers.append(("data", strategy, size, seed, ranker, 0.3 * (index + 1) ** 2, 0.5))
    ceilings = [("data", seed, 12000, 0.8 + 0.01 * seed, 0.9) for seed in range(seeds)]
    return results_of(*trials, rankers=rankers, ceilings=ceilings, corpora=[corpus()])


def shuffled(results, seed):
    tables = ("rounds", "rankers", "ceilings", "trials")
    rows = {name: getattr(results, name).sample(frac=1, random_state=seed) for name in tables}
    return dataclasses.replace(results, **{name: rows[name].reset_index(drop=True) for name in tables})
