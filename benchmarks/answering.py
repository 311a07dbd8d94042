"""A dataset as a campaign's unlabelled pool, and people who answer from its gold labels."""

import json
from dataclasses import replace
from functools import cached_property

import numpy as np

from ral_ray.campaign.settings import CampaignSettings
from ral_ray.classifiers.metrics import f1_scores
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.settings import DataConfig, DatasetConfig
from ral_ray.features.pool import TextPool
from ral_ray.features.texts import Texts
from ral_ray.learner import ActiveLearner

BATCH = 25


class Answering:
    """The labels are those with 50 texts or more. The pool keeps the texts that have only rarer ones: a
    practitioner could not have dropped them. With `share`, it keeps the rarest labels that together are on
    that share of the texts."""

    def __init__(self, path, share=None, max_pool=None, max_test=None):
        whole = load_corpus(DatasetConfig(path=path), DataConfig(min_label_count=1))
        pool, test = whole.splits["pool"], whole.splits["test"]
        counts = sum(split.labels.sum(0) for split in whole.splits.values())
        kept = np.flatnonzero(counts >= 50)
        if share:
            rates = pool.labels.sum(0) / len(pool)
            kept = np.array([at for at in kept[np.argsort(rates[kept])] if rates[at] > share / 10])
            kept = kept[np.cumsum(rates[kept]) <= share]
        self.keys = [whole.label_keys[at] for at in kept]
        self.names = [whole.label_names[at] for at in kept]
        self._corpus = replace(whole, label_keys=self.keys, label_names=self.names)
        self.ids, self.texts = pool.ids[:max_pool].to_pylist(), pool.texts[:max_pool].to_pylist()
        self._labels = pool.labels[:max_pool][:, kept].toarray()
        self.gold = {
            text_id: [self.keys[at] for at in np.flatnonzero(row)]
            for text_id, row in zip(self.ids, self._labels, strict=True)
        }
        # Nothing in a campaign is tuned on validation texts, so they are test texts too.
        held_out = [test, whole.splits["validation"]]
        self.test_texts = [text for split in held_out for text in split.texts.to_pylist()][:max_test]
        self.test_labels = np.vstack([split.labels[:, kept].toarray() for split in held_out])[:max_test]

    def write(self, work):
        write_lines(
            work / "pool.jsonl",
            ({"id": it, "text": text} for it, text in zip(self.ids, self.texts, strict=True)),
        )
        (work / "labels.json").write_text(json.dumps(dict(zip(self.keys, self.names, strict=True))))

    def answer(self, campaign, ids, labels=None):
        file = campaign.folder.parent / "returned.jsonl"
        write_lines(file, ({"id": it, "labels": (labels or self.gold)[it]} for it in ids))
        campaign.submit(file)

    @cached_property
    def _held_out(self):
        return Texts.new(self.test_texts)

    def simulated_f1(self, count, seed):
        """Of the learner alone, on the whole pool, answered at once in batches of 25."""
        learner = ActiveLearner(TextPool.of(self._corpus), CampaignSettings(seed=seed).method(), seed)
        while len(learner.labelled) < count:
            rows = learner.query(min(BATCH, count - len(learner.labelled))).rows
            learner.update(rows, self._labels[rows])
        model, texts = learner.trainer.model(), self._held_out
        predicted = model.decide(model.probabilities(texts, "test", texts.rows("test")))
        return f1_scores(self.test_labels, predicted).macro_f1


def write_lines(file, rows):
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
