"""A corpus as a campaign's unlabelled pool, and people who answer from its gold labels."""

import json

import numpy as np

from benchmarks.classifier import CORPORA
from ral_ray.campaign.features import TextStore
from ral_ray.campaign.folder import FEATURES, CampaignFolder
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.settings import DataConfig, DatasetConfig
from ral_ray.features.encoders import Embeddings
from ral_ray.features.pool import TextPool
from ral_ray.features.terms import TermCounts
from ral_ray.features.texts import Texts


def load(root, name):
    """Capped as in the classifier's benchmark, whose cached features then serve here too."""
    caps = dict(
        zip(("min_label_count", "max_pool", "max_validation", "max_test"), CORPORA[name][1:], strict=True)
    )
    return load_corpus(DatasetConfig(path=name), DataConfig(root=str(root), **caps))


class Answering:
    """Nothing in a campaign is tuned on validation texts, so they are held out with the test texts.

    share   keeps only the rarest labels, which together are on this share of the texts
    deal    a seed to deal all texts anew, so that the pool and the held-out texts differ by chance alone
    """

    def __init__(self, corpus, share=None, deal=None, max_pool=None, max_test=None):
        self.corpus, splits = corpus, [corpus.splits[name] for name in ("pool", "test", "validation")]
        ids = [f"{at}-{it}" for at, split in enumerate(splits) for it in split.ids.to_pylist()]
        texts = [text for split in splits for text in split.texts.to_pylist()]
        labels = np.vstack([split.labels.toarray() for split in splits])
        kept, rates = np.arange(labels.shape[1]), labels.mean(0)
        if share:
            kept = np.array([at for at in np.argsort(rates) if rates[at] > share / 10])
            kept = kept[np.cumsum(rates[kept]) <= share]
        self.keys = [corpus.label_keys[at] for at in kept]
        self.names = [corpus.label_names[at] for at in kept]

        order = np.arange(len(ids)) if deal is None else np.random.default_rng(deal).permutation(len(ids))
        pool, held_out = order[: len(splits[0])][:max_pool], order[len(splits[0]) :][:max_test]
        self.texts = {ids[row]: texts[row] for row in pool}
        self.gold = {ids[row]: [self.keys[at] for at in np.flatnonzero(labels[row, kept])] for row in pool}
        self.test_texts, self.test_labels = [texts[row] for row in held_out], labels[held_out][:, kept]

    def write(self, work):
        write_lines(work / "pool.jsonl", ({"id": it, "text": text} for it, text in self.texts.items()))
        (work / "labels.json").write_text(json.dumps(dict(zip(self.keys, self.names, strict=True))))

    def lend_features(self, campaign):
        """Copies them from the cache that sweeps use, so that no text is embedded twice."""
        with CampaignFolder(campaign.folder).reading() as record:
            features = [*Embeddings.of(record.settings().classifier), TermCounts()]
        cached = Texts(TextPool.of(self.corpus))
        sets = {name: split.texts for name, split in self.corpus.splits.items()}
        store = TextStore(campaign.folder / FEATURES, lambda done, total: None, sets)
        for feature in features:
            for name in sets:
                rows = cached.rows(name)
                store.keep(feature.key, name, rows, cached.features(feature, name, rows))

    def answer(self, campaign, ids, labels=None):
        file = campaign.folder.parent / "returned.jsonl"
        write_lines(file, ({"id": it, "labels": (labels or self.gold)[it]} for it in ids))
        campaign.submit(file, again=True)


def write_lines(file, rows):
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
