"""Tells whether texts are in English, or call for a multilingual model."""

from collections import Counter
from functools import cache
from typing import Any

import pyarrow as pa

SAMPLED_TEXTS, CHARACTERS_READ = 200, 400
FOREIGN_SHARE = 0.2
CONFIDENCE = 0.9  # a few words of jargon resemble many languages, but none of them clearly
# English jargon and headlines pass for Latin, for Nigerian Pidgin or for no language at all.
LIKE_ENGLISH = ("en", "la", "pcm", "zxx")


def evenly_spaced(texts: pa.Array, count: int) -> list[str]:
    return texts.take(pa.array(range(0, len(texts), len(texts) // count + 1), pa.int64())).to_pylist()


def language_of(texts: pa.Array) -> str:
    """`en`, or the code of the commonest other language if a fifth of the texts are clearly not English."""
    sample = evenly_spaced(texts, SAMPLED_TEXTS)
    foreign: Counter[str] = Counter()
    for text in sample:
        chances = dict(_identifier().rank(text[:CHARACTERS_READ].lower()))
        if max(chances.values()) > 0.5 and sum(chances[code] for code in LIKE_ENGLISH) < 1 - CONFIDENCE:
            foreign[max(chances, key=chances.__getitem__)] += 1
    return foreign.most_common(1)[0][0] if foreign.total() > FOREIGN_SHARE * len(sample) else "en"


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
