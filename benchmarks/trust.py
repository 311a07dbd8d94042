"""Checks the review list, the audit's intervals and the advice to stop, in campaigns of 400 labels.

    python -m benchmarks.trust WORK DATASET... [--sparse] [--seed 1]

The pool is at most 4,096 texts, and the truth is the score on at most 3,000 held-out texts. A tenth of the
answers get a wrong label for a right one, lose one, or gain one. `--sparse` keeps only some rarer labels, so
that 95% of the texts have none. Embeddings are kept in WORK.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np

from benchmarks.answering import Answering
from ral_ray import Campaign
from ral_ray.campaign.folder import RECORD, CampaignFolder
from ral_ray.classifiers.metrics import f1_scores
from ral_ray.classifiers.trainer import Trainer
from ral_ray.exported.evaluation import evaluate

TAUGHT = 330  # about what is left of the labels once the audit has withdrawn its own
LABELS, BATCH, WRONG, LISTED, AUDIT = 400, 50, 0.1, 0.15, 200


def made_wrong(labels, keys, frequencies, rng):
    """A wrong label is drawn as often as it is right elsewhere, since people seldom pick an absurd one."""
    weights = frequencies * ~np.isin(keys, labels) + 1e-12
    other, kind = str(rng.choice(keys, p=weights / weights.sum())), rng.choice(["swap", "lose", "gain"])
    if kind == "gain" or not labels:
        return [*labels, other]
    kept = rng.permutation(labels)[1:].tolist()
    return [*kept, other] if kind == "swap" else kept


def split_difference(data, files, rng):
    """How much easier the held-out texts are than the pool's, for a model of random texts."""
    state, differences = files.state(), []
    with files.reading() as record:
        gold = np.array(
            [np.isin(data.keys, data.gold[text.id]) for text in record.texts(state.numbers.tolist())]
        )
    trainer = Trainer(state.pool, state.settings.method(), 0)
    for _ in range(4):
        taught, others = np.split(rng.permutation(len(gold)), [TAUGHT])
        trainer.fit(taught, gold[taught], rng)
        model = trainer.model()
        held_out = f1_scores(data.test_labels, model.decide(state.probabilities(model, data.test_texts)))
        pool = f1_scores(gold[others], model.decide(trainer.probabilities(others)))
        differences.append(held_out.macro_f1 - pool.macro_f1)
    return np.mean(differences)


def check(data, work, seed, repeats):
    work.mkdir(parents=True, exist_ok=True)
    data.write(work)
    campaign, files = Campaign(work / "campaign", track=False), CampaignFolder(work / "campaign")
    record, saved, rng = work / "campaign" / RECORD, work / "saved.db", np.random.default_rng(seed)
    record.unlink(missing_ok=True)

    def truth():
        state = files.state()
        model = state.trained()
        return evaluate(
            data.keys, data.test_labels, model.decide(state.probabilities(model, data.test_texts))
        )

    campaign.init(work / "pool.jsonl", work / "labels.json", seed=seed)
    asked, advice = [], []
    while len(asked) < LABELS:
        data.answer(campaign, ids := campaign.next(work / "batch.jsonl", BATCH).ids)
        asked += ids
        if len(asked) in (50, 100, 200, 400):
            verdict = "go on" if campaign.status().still_pays else "stop"
            advice.append(f"{len(asked)}: {verdict} at {truth().macro_f1.value:.2f}")
    shutil.copy(record, saved)

    found, frequencies = [], np.array([sum(key in it for it in data.gold.values()) for key in data.keys])
    for _ in range(repeats // 4):
        wrong = rng.choice(asked, int(WRONG * LABELS), replace=False).tolist()
        data.answer(
            campaign, wrong, {it: made_wrong(data.gold[it], data.keys, frequencies, rng) for it in wrong}
        )
        campaign.review(work / "review.jsonl", int(LISTED * LABELS))
        found.append(
            np.isin(wrong, [json.loads(line)["id"] for line in (work / "review.jsonl").open()]).mean()
        )
        shutil.copy(saved, record)

    held = {"macro": [], "micro": [], "labels": []}
    for draw in range(repeats):
        campaign.set(seed=1000 * seed + draw)
        drawn, answered = campaign.audit(AUDIT)
        data.answer(campaign, campaign.next(work / "batch.jsonl", drawn - answered).ids)
        audit, true = campaign.status().audit, truth()
        pairs = {"macro": [(audit.macro_f1, true.macro_f1)], "micro": [(audit.micro.f1, true.micro.f1)]}
        pairs["labels"] = [
            (getattr(audit.labels[key], name), getattr(true.labels[key], name))
            for key in data.keys
            for name in ("precision", "recall", "f1")
        ]
        for name, some in pairs.items():
            measured = (pair for pair in some if None not in (pair[0].value, pair[1].value))
            held[name] += [
                (own.low <= it.value <= own.high, own.high - own.low, own.value - it.value)
                for own, it in measured
            ]
        shutil.copy(saved, record)

    empty = np.mean([not labels for labels in data.gold.values()])
    print(f"{work.name}: {len(data.keys)} labels, {empty:.0%} of texts with none; {', '.join(advice)}")
    print(f"  wrong answers in the first {LISTED:.0%} of the review: {np.mean(found):.0%}")
    print(f"  held-out less pool macro-F1: {split_difference(data, files, np.random.default_rng(0)):+.3f}")
    for name, cases in held.items():
        share, width, bias = np.mean(cases, 0)
        print(
            f"  {name}: {share:.0%} of {len(cases)} intervals hold, {width:.2f} wide, bias {bias:+.3f}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--sparse", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    for dataset in options.datasets:
        data = Answering(dataset, 0.05 if options.sparse else None, max_pool=4096, max_test=3000)
        check(
            data,
            options.work / (Path(dataset).name + "-sparse" * options.sparse),
            options.seed,
            options.repeats,
        )


if __name__ == "__main__":
    main()
