"""Finds out how an encoder's makers use it: its pooling, its prompt and the length that it reads at once."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ral_ray.config.classifier import ENGLISH_MODEL, EncoderConfig
from ral_ray.errors import UserError
from ral_ray.features.revision import is_folder, revision, split_source

POOLINGS = {"cls": "cls", "cls_token": "cls", "lasttoken": "last", "max": "max", "max_tokens": "max"}
# What only the model cards say. MiniLM's files allow 256 tokens, but it was trained on 128.
ON_MODEL_CARDS: dict[str, dict[str, Any]] = {
    re.escape(ENGLISH_MODEL): {"pooling": "mean", "prompt": "", "window": 128},
    r"intfloat/(multilingual-)?e5-(small|base|large)(-v2)?": {"prompt": "query: "},
}

Config = TypeVar("Config", bound=EncoderConfig)


def with_own_usage(settings: Config) -> Config:
    """Fills in what is unset from the files that sentence-transformers keeps beside a model."""
    name, _ = split_source(settings.source)
    stated = next((own for pattern, own in ON_MODEL_CARDS.items() if re.fullmatch(pattern, name)), {})
    readers = {"pooling": _pooling, "prompt": _prompt, "window": _window}
    unset = [key for key in readers if getattr(settings, key) is None]
    try:
        found = {key: stated[key] if key in stated else readers[key](settings.source) for key in unset}
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise UserError(
            f"cannot read the sentence-transformers settings of {name} ({error}); "
            "set its pooling, prompt and window"
        ) from None
    return settings.model_copy(update=found)


def _pooling(source: str) -> str:
    stored = model_file(source, "1_Pooling/config.json")
    modes = [key.removeprefix("pooling_mode_") for key, value in stored.items() if value is True]
    return next(
        (own for mode, own in POOLINGS.items() if mode in (*modes, stored.get("pooling_mode"))), "mean"
    )


def _prompt(source: str) -> str:
    stored = model_file(source, "config_sentence_transformers.json")
    prompts = {name.lower(): prompt for name, prompt in (stored.get("prompts") or {}).items()}
    return (
        prompts.get("classification") or prompts.get((stored.get("default_prompt_name") or "").lower()) or ""
    )


def _window(source: str) -> int:
    return int(model_file(source, "sentence_bert_config.json").get("max_seq_length") or 0)


@cache
def _download(model: str, commit: str, name: str) -> Path | None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return Path(hf_hub_download(model, name, revision=commit))
    except EntryNotFoundError:
        return None


def model_file(source: str, name: str) -> dict[str, Any]:
    model, _ = split_source(source)
    path = Path(model, name) if is_folder(model) else _download(model, revision(source), name)
    return json.loads(path.read_bytes()) if path and path.is_file() else {}
