"""Compares what `campaign status` estimates with the truth, in simulated campaigns of 1,100 labels.

    python -m benchmarks.estimate ROOT DATASET... [--seeds 2 3 4] [--split test]

The learner has no validation set. Choose any constant with `--split validation`.
"""

import argparse
from dataclasses import replace

import pandas as pd

from ral_ray.campaign.estimate import doubling_gain, estimate_f1
from ral_ray.campaign.settings import CampaignSettings
from ral_ray.campaign.status import WORTH_DOUBLING
from ral_ray.classifiers.trainer import Trainer
from ral_ray.corpus.corpus import Split
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.settings import DataConfig, DatasetConfig
from ral_ray.experiment.simulation import Dataset
from ral_ray.learner import ActiveLearner
from ral_ray.util.streams import stream

BATCH, CHECKED_AT = 50, (50, 100, 200, 400, 550, 800, 1100)


def campaign(dataset: Dataset, seed: int):
    method = CampaignSettings(seed=seed).method()
    learner, with_half = ActiveLearner(dataset.pool, method, seed), Trainer(dataset.pool, method, seed)
    for count in range(BATCH, CHECKED_AT[-1] + 1, BATCH):
        rows = learner.query(BATCH).rows
        learner.update(rows, dataset.oracle.annotate(rows)[1])
        if count in CHECKED_AT:
            model, half = learner.trainer.model(), count // 2
            with_half.fit(learner.labelled[:half], learner.labels[:half], stream(seed, "training"))
            figures = {
                "labels": count,
                "true": dataset.oracle.score(learner.trainer.predict("test")).macro_f1,
            }
            figures["foretold_gain"] = doubling_gain(model, with_half.model(), learner.labelled)
            yield figures | vars(estimate_f1(model, learner.labels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3, 4])
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    options = parser.parse_args()
    data = DataConfig(
        root=options.root, min_label_count=50, max_pool=20000, max_validation=2000, max_test=4000
    )
    rows = []
    for name in options.datasets:
        corpus = load_corpus(DatasetConfig(path=name), data)
        scored = corpus.splits[options.split]
        nothing = Split(scored.ids[:0], scored.texts[:0], scored.labels[:0])
        pool = Dataset.of(replace(corpus, splits=corpus.splits | {"test": scored, "validation": nothing}))
        rows += [
            row | {"dataset": name, "seed": seed} for seed in options.seeds for row in campaign(pool, seed)
        ]

    table = pd.DataFrame(rows).eval("error = macro_f1 - true").eval("covered = low <= true <= high")
    table = table.assign(size=table.error.abs(), width=table.high - table.low)
    summary = {"error": "mean", "size": ["mean", "max"], "width": "mean", "covered": ["sum", "count"]}
    for by in ("dataset", "labels", lambda _: "all"):
        print(table.groupby(by).agg(summary).round(3), end="\n\n")
    print(table[table.labels == CHECKED_AT[-1]].groupby("dataset")[["true", "macro_f1"]].mean().round(3))

    doubled = table.assign(labels=table.labels / 2, later=table.true)[["dataset", "seed", "labels", "later"]]
    gains = table.astype({"labels": float}).merge(doubled).eval("gain = later - true")
    agree = (gains.gain >= WORTH_DOUBLING) == (gains.foretold_gain >= WORTH_DOUBLING)
    print(
        f"Gain from doubling: mean absolute error {(gains.foretold_gain - gains.gain).abs().mean():.3f}, "
        f"correlation {gains.gain.corr(gains.foretold_gain):.2f}, right verdict {agree.sum()} of {len(agree)}"
    )


if __name__ == "__main__":
    main()
