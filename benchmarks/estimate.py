"""Compares what `campaign status` estimates with the truth, in simulated campaigns.

    python -m benchmarks.estimate DATA NAME... [--seeds 1 2] [--split test]

A campaign has no validation set, and ends at 800 labels or half of its pool. Choose any constant with
`--split validation`.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.answering import load
from ral_ray.campaign.estimate import SHORTFALL, doubling_gain, estimate_f1
from ral_ray.campaign.settings import CampaignSettings
from ral_ray.campaign.status import WORTH_DOUBLING, advice
from ral_ray.classifiers.metrics import f1_scores
from ral_ray.classifiers.trainer import Trainer
from ral_ray.corpus.corpus import Corpus
from ral_ray.corpus.summary import has_one_label_each
from ral_ray.features.pool import TextPool
from ral_ray.learner import ActiveLearner
from ral_ray.util.streams import stream

BATCH, CHECKED_AT = 50, (50, 100, 200, 400, 800)


def campaign(corpus: Corpus, pool: TextPool, split: str, seed: int):
    gold = corpus.splits["pool"].labels
    method = CampaignSettings(seed=seed, classifier={"single_label": has_one_label_each(gold)}).method()
    learner, with_half = ActiveLearner(pool, method, seed), Trainer(pool, method, seed)
    for count in range(BATCH, max(it for it in CHECKED_AT if it <= gold.shape[0] / 2) + 1, BATCH):
        rows = learner.query(BATCH).rows
        learner.update(rows, gold[rows].toarray())
        if count in CHECKED_AT:
            model, labels = learner.trainer.model(), learner.labels
            with_half.fit(learner.labelled[: count // 2], labels[: count // 2], stream(seed, "training"))
            true = f1_scores(corpus.splits[split].labels.toarray(), learner.trainer.predict(split)).macro_f1
            gain = doubling_gain(model, with_half.model(), learner.labelled)
            figures = {"labels": count, "true": true, "foretold_gain": gain}
            estimate = estimate_f1(model, labels, np.ones_like(labels))
            yield (
                figures | vars(estimate) | {"pays": advice(labels.sum(0).tolist(), count, gain, estimate)[0]}
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("names", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    options = parser.parse_args()
    rows = []
    for name in options.names:
        corpus = load(options.data, name)
        pool = TextPool.of(corpus)
        rows += [
            row | {"dataset": name, "seed": seed}
            for seed in options.seeds
            for row in campaign(corpus, pool, options.split, seed)
        ]

    table = pd.DataFrame(rows).eval("error = macro_f1 - true").eval("covered = low <= true <= high")
    table = table.assign(size=table.error.abs(), width=table.high - table.low)
    summary = {"error": "mean", "size": ["mean", "max"], "width": "mean", "covered": ["sum", "count"]}
    for by in ("dataset", "labels", lambda _: "all"):
        print(table.groupby(by).agg(summary).round(3), end="\n\n")
    shortfall, spread = SHORTFALL - table.error.mean(), 2 * table.error.std()
    print(f"These runs' SHORTFALL: {shortfall:.3f}, and SYSTEMATIC_ERROR: {spread:.3f}")

    doubled = table.assign(labels=table.labels / 2, later=table.true)[["dataset", "seed", "labels", "later"]]
    gains = table.astype({"labels": float}).merge(doubled).eval("gain = later - true")
    agree = (gains.gain >= WORTH_DOUBLING) == gains.pays
    print(
        f"Gain from doubling: mean absolute error {(gains.foretold_gain - gains.gain).abs().mean():.3f}, "
        f"correlation {gains.gain.corr(gains.foretold_gain):.2f}, right verdict {agree.sum()} of {len(agree)}"
    )


if __name__ == "__main__":
    main()
