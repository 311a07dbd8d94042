"""What a run keeps about a corpus: its statistics, and a fingerprint of its content."""

import hashlib
import json
from typing import Any

import numpy as np
from pydantic import BaseModel

from ral_ray.corpus.corpus import Corpus
from ral_ray.corpus.language import language_of
from ral_ray.corpus.rows import BATCH_ROWS, SPLITS

WORD_COUNT_SAMPLE = 200_000
SINGLE_LABEL_SHARE = 0.99  # a few stray rows do not make a corpus multi-label


class CorpusSummary(BaseModel):
    name: str
    fingerprint: str  # changes with any id, text, label, label name or row order
    texts: dict[str, int]  # by split: pool, validation, test
    label_counts: dict[str, int]  # pool texts by label key, most frequent first; every label is listed
    labels_per_text: float  # mean over the pool
    median_words: float  # over the pool, or a random WORD_COUNT_SAMPLE of a larger one
    labels_without_test_example: int
    problems: list[str]
    language: str = "en"
    single_label: bool = False  # by the pool alone


def summarise(corpus: Corpus) -> CorpusSummary:
    pool = corpus.splits["pool"]
    counts = pool.labels.sum(axis=0)
    words = [len(text.as_py().split()) for text in pool.texts[:WORD_COUNT_SAMPLE]]
    return CorpusSummary(
        name=corpus.name,
        fingerprint=_fingerprint(corpus),
        texts={name: len(corpus.splits[name]) for name in SPLITS},
        label_counts={corpus.label_keys[at]: int(counts[at]) for at in np.argsort(-counts, kind="stable")},
        labels_per_text=counts.sum() / max(len(pool), 1),
        median_words=float(np.median(words or [0])),
        labels_without_test_example=int((corpus.splits["test"].labels.sum(axis=0) == 0).sum()),
        problems=corpus.problems,
        language=language_of(pool.texts),
        single_label=has_one_label_each(pool.labels),
    )


def has_one_label_each(labels: Any) -> bool:
    """Of a dense or sparse array, texts x labels."""
    texts, keys = labels.shape
    return keys > 1 and bool((labels.sum(axis=1) == 1).sum() >= SINGLE_LABEL_SHARE * texts)


def _fingerprint(corpus: Corpus) -> str:
    """Hashes values and not buffers, whose layout may change with a library's version."""
    digest = hashlib.sha256(json.dumps([corpus.label_keys, corpus.label_names]).encode())
    for name in SPLITS:
        split = corpus.splits[name]
        for start in range(0, len(split), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            strings = [split.ids[batch].to_pylist(), split.texts[batch].to_pylist()]
            positions = [axis.tolist() for axis in split.labels[batch].sorted_indices().nonzero()]
            digest.update(json.dumps([name, strings, positions]).encode())
    return digest.hexdigest()
