"""Chooses the classifier's settings that depend on the data, and says what was chosen."""

import numpy as np
import pyarrow as pa

from ral_ray.classifiers import CLASSIFIERS
from ral_ray.config.classifier import AUTO, ENGLISH_MODEL, MULTILINGUAL_MODEL, ClassifierConfig
from ral_ray.corpus.language import evenly_spaced
from ral_ray.features.encoders import TokensRead
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import SHARD_SIZE
from ral_ray.features.texts import Texts
from ral_ray.features.usage import with_own_usage


def choose(given: ClassifierConfig, language: str, single_label: bool) -> ClassifierConfig:
    """Leaves nothing open. The result is stored, so that later data or versions do not change a method."""
    chosen = given
    if given.model == AUTO:
        model = ENGLISH_MODEL if language == "en" or given.revision else MULTILINGUAL_MODEL
        chosen = chosen.model_copy(update={"model": model})
    if given.single_label is None:
        # The papers treat every corpus as multi-label.
        chosen = chosen.model_copy(update={"single_label": single_label and not given.follows_paper})
    if given.kind not in CLASSIFIERS or given.follows_paper:
        return chosen
    more_models = [with_own_usage(encoder) for encoder in given.more_models]
    return with_own_usage(chosen).model_copy(update={"more_models": more_models})


def describe(given: ClassifierConfig, chosen: ClassifierConfig, language: str, texts: pa.Array) -> list[str]:
    """A sentence for each choice that a user would not expect, and one on what is left unread."""
    notes = []
    if given.model == AUTO and chosen.model == MULTILINGUAL_MODEL:
        notes.append(
            f"Many texts are not in English ({language}), so the encoder is {chosen.model}; "
            "classifier.model overrides this."
        )
    if given.single_label is None and chosen.single_label:
        notes.append(
            "Texts have one label each, so exactly one is predicted; classifier.single_label overrides this."
        )
    if chosen.kind in CLASSIFIERS and len(texts):
        notes += _unread(chosen, texts)
    return notes


def _unread(settings: ClassifierConfig, texts: pa.Array) -> list[str]:
    sample = Texts(TextPool({"pool": pa.array(evenly_spaced(texts, SHARD_SIZE))}, []))
    window, prompt = (0, "") if settings.follows_paper else (settings.window or 0, settings.prompt or "")
    feature = TokensRead(settings.source, settings.max_length, window, prompt)
    table = sample.features(feature, "pool", sample.rows("pool"))
    tokens, read = table["tokens"].to_numpy(), table["read"].to_numpy()
    if (cut := np.mean(read < tokens)) < 0.01:
        return []
    terms = "" if settings.follows_paper else " Their words still count."
    return [
        f"{cut:.0%} of the texts are longer than classifier.max_length ({settings.max_length} tokens), "
        f"so the encoder leaves {1 - read.sum() / tokens.sum():.0%} of all tokens unread.{terms}"
    ]
