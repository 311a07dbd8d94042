"""Counts a text's terms, in any script."""

import re

import numpy as np
import pyarrow as pa

from ral_ray.features.columns import list_column

TERM_BUCKETS = 2**20

# Python's \w lacks the vowel signs of Hebrew, Arabic and the Indian scripts.
LETTER = r"[\w\u05b0-\u05bd\u064b-\u0652\u0900-\u0963\u0970-\u0dff]"
# A word's first five letters are a stem in any language with spaces. Signs such as ? count as terms too.
STEM = re.compile(rf"(?<!{LETTER}){LETTER}{{1,5}}|(?!{LETTER})\S")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so each pair of characters is a term.
PAIR = re.compile(r"(?=([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{2}))")


def terms_of(text: str) -> list[str]:
    stems = STEM.findall(text.lower().replace("_", " "))
    return stems if text.isascii() else stems + PAIR.findall(text)


class TermCounts:
    key = f"term-counts-{TERM_BUCKETS}-{STEM.pattern}-{PAIR.pattern}"

    def compute(self, texts: list[str]) -> pa.Table:
        from sklearn.feature_extraction.text import HashingVectorizer

        vectorizer = HashingVectorizer(
            n_features=TERM_BUCKETS, analyzer=terms_of, alternate_sign=False, norm=None, dtype=np.float32
        )
        counts = vectorizer.transform(texts)
        lengths = np.diff(counts.indptr)
        return pa.table(
            {"terms": list_column(counts.indices, lengths), "counts": list_column(counts.data, lengths)}
        )
