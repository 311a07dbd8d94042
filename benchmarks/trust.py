"""Checks the review list, the audit's intervals, aims and the advice to stop, in campaigns of 400 labels.

    python -m benchmarks.trust DATA NAME... [--sparse] [--campaigns 2] [--audits 10] [--published-split]

The pool is at most 4,096 texts, and the truth is the score on at most 3,000 held-out texts. An audit speaks
of texts like the pool's, so each campaign deals the corpus's texts anew, unless `--published-split` is given.
A tenth of the answers get a wrong label for a right one, lose one, or gain one. `--sparse` keeps only some
rarer labels, so that 95% of the texts have none.
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.answering import Answering, load
from ral_ray import Campaign
from ral_ray.campaign.estimate import aimed
from ral_ray.campaign.folder import RECORD, CampaignFolder
from ral_ray.campaign.learner import Learner
from ral_ray.campaign.record import Aim
from ral_ray.campaign.review import doubts
from ral_ray.campaign.status import take_stock
from ral_ray.exported.evaluation import evaluate

LABELS, BATCH, WRONG, LISTED, AUDIT = 400, 50, 0.1, 0.15, 200
AIM, LEAST_FOR_AN_AIM = 0.8, 20  # held-out texts with the label


class Scripted:
    """A campaign whose model stays warm, as behind the page."""

    def __init__(self, data, work, seed):
        data.write(work)
        self.data, self.campaign = data, Campaign(work / "campaign", track=False)
        self.campaign.init(work / "pool.jsonl", work / "labels.json", seed=seed)
        data.lend_features(self.campaign)
        self.files = CampaignFolder(self.campaign.folder, track=False)
        self.state = self.files.state()

    def ids(self, numbers):
        with self.files.reading() as record:
            return [text.id for text in record.texts(map(int, numbers))]

    def answer(self, ids, labels=None):
        self.data.answer(self.campaign, ids, labels)
        self.state = self.files.state(previous=self.state)

    def truth(self, model):
        chances = self.state.probabilities(model, self.data.test_texts)
        return evaluate(self.data.keys, self.data.test_labels, model.decide(chances))

    @contextmanager
    def undone(self):
        record, state = self.campaign.folder / RECORD, self.state
        saved = shutil.copy(record, record.with_suffix(".saved"))
        yield
        shutil.copy(saved, record)
        self.state = state


def label(scripted):
    """Yields after each batch."""
    learner = Learner(scripted.state)
    while len(scripted.state.labelled) < LABELS:
        scripted.answer(scripted.ids(scripted.state.numbers[learner.query(BATCH)]))
        learner = learner.follow(scripted.state)
        yield learner.model()


def made_wrong(labels, keys, frequencies, rng):
    """A wrong label is drawn as often as it is right elsewhere, since people seldom pick an absurd one."""
    weights = frequencies * ~np.isin(keys, labels) + 1e-12
    other, kind = str(rng.choice(keys, p=weights / weights.sum())), rng.choice(["swap", "lose", "gain"])
    if kind == "gain" or not labels:
        return [*labels, other]
    kept = rng.permutation(labels)[1:].tolist()
    return [*kept, other] if kind == "swap" else kept


def share_of_mistakes_listed(scripted, rng):
    data, state, listed = scripted.data, scripted.state, int(LISTED * LABELS)
    wrong = scripted.ids(rng.choice(state.numbers[state.labelled], int(WRONG * LABELS), replace=False))
    frequencies = np.array([sum(key in it for it in data.gold.values()) for key in data.keys])
    with scripted.undone():
        scripted.answer(wrong, {it: made_wrong(data.gold[it], data.keys, frequencies, rng) for it in wrong})
        found = doubts(scripted.state, scripted.state.trained(), listed)[:listed]
    return np.isin(wrong, scripted.ids(doubt.text for doubt in found)).mean()


def audited(scripted, rng):
    """Yields the kind of each interval, whether it holds, its width and its error."""
    with scripted.undone():
        drawn = rng.choice(scripted.state.numbers, AUDIT, replace=False).tolist()
        with scripted.files.writing() as record:
            record.add_to_audit(drawn)
        scripted.answer(scripted.ids(text for text in drawn if text not in scripted.state.verdicts))
        model = scripted.state.trained()
        audit, true = take_stock(scripted.state, model).audit, scripted.truth(model)
    pairs = [("macro-F1", audit.macro_f1, true.macro_f1), ("micro-F1", audit.micro.f1, true.micro.f1)]
    pairs += [
        ("single labels", getattr(audit.labels[key], name), getattr(true.labels[key], name))
        for key in audit.labels
        for name in ("precision", "recall", "f1")
    ]
    for kind, own, it in pairs:
        if None not in (own.value, it.value):
            yield kind, (own.low <= it.value <= own.high, own.high - own.low, own.value - it.value)


def reached(scripted, measure):
    with scripted.undone():
        with scripted.files.writing() as record:
            for key in scripted.data.keys:
                record.set_aim(key, Aim(measure, AIM))
        state = scripted.files.state(previous=scripted.state)
        scores = scripted.truth(aimed(state.trained(), state)).labels.values()
    values = (getattr(it, measure).value for it in scores if it.examples >= LEAST_FOR_AN_AIM)
    return [value for value in values if value is not None]


def check(corpus, options):
    listed, intervals, aims = [], defaultdict(list), defaultdict(list)
    for seed in range(1, options.campaigns + 1):
        deal, rng = None if options.published_split else seed, np.random.default_rng(seed)
        data = Answering(corpus, 0.05 if options.sparse else None, deal, max_pool=4096, max_test=3000)
        with tempfile.TemporaryDirectory() as work:
            scripted, advice = Scripted(data, Path(work), seed), []
            for model in label(scripted):
                if (count := len(scripted.state.labelled)) in (100, 200, 400):
                    verdict = "go on" if take_stock(scripted.state, model).still_pays else "stop"
                    advice.append(f"{count}: {verdict} at {scripted.truth(model).macro_f1.value:.2f}")
            empty = np.mean([not labels for labels in data.gold.values()])
            print(f"{corpus.name}, {len(data.keys)} labels, {empty:.0%} with none. {', '.join(advice)}")
            for measure in ("precision", "recall"):
                aims[measure] += reached(scripted, measure)
            listed += [share_of_mistakes_listed(scripted, rng) for _ in range(2)]
            for _ in range(options.audits):
                for kind, case in audited(scripted, rng):
                    intervals[kind].append(case)
    print(f"  wrong answers in the first {LISTED:.0%} of the review: {np.mean(listed):.0%}")
    for measure, values in aims.items():
        print(f"  {measure} at an aim of {AIM}, quartiles: {np.quantile(values, [0.25, 0.5, 0.75]).round(2)}")
    for kind, cases in intervals.items():
        share, width, bias = np.mean(cases, 0)
        print(f"  {kind}: {share:.0%} of {len(cases)} hold, {width:.2f} wide, bias {bias:+.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--sparse", action="store_true")
    parser.add_argument("--published-split", action="store_true")
    parser.add_argument("--campaigns", type=int, default=2)
    parser.add_argument("--audits", type=int, default=10)
    options = parser.parse_args()
    for name in options.names:
        check(load(options.data, name), options)


if __name__ == "__main__":
    main()
