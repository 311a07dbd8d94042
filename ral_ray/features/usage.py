"""Finds out how an encoder's makers use it: its pooling and later layers, its prompt, and its length."""

import contextlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ral_ray.config.classifier import ENGLISH_MODEL, PLAIN_USAGE, ClassifierConfig, EncoderConfig
from ral_ray.errors import UserError
from ral_ray.features.revision import is_folder, revision, split_source

POOLINGS = {
    **dict.fromkeys(("mean", "mean_tokens", "mean_sqrt_len_tokens"), "mean"),
    **{"cls": "cls", "cls_token": "cls", "lasttoken": "last", "max": "max", "max_tokens": "max"},
}
# What only the model cards say. MiniLM's files allow 256 tokens, but it was trained on 128.
ON_MODEL_CARDS: dict[str, dict[str, Any]] = {
    re.escape(ENGLISH_MODEL): PLAIN_USAGE | {"window": 128},
    r"intfloat/(multilingual-)?e5-(small|base|large)(-v2)?": {"prompt": "query: "},
}
MODULES = "modules.json"

Config = TypeVar("Config", bound=EncoderConfig)


def with_own_usage(settings: Config) -> Config:
    """Fills in what is unset from the files that sentence-transformers keeps beside a model."""
    name, _ = split_source(settings.source)
    stated = next((own for pattern, own in ON_MODEL_CARDS.items() if re.fullmatch(pattern, name)), {})
    if isinstance(settings, ClassifierConfig) and settings.follows_paper:  # which embeds nothing
        stated = PLAIN_USAGE
    readers = {"pooling": _pooling, "prompt": _prompt, "window": _window, "dense_layers": _has_dense_layers}
    unset = [key for key in readers if getattr(settings, key) is None]
    try:
        found = {key: stated[key] if key in stated else readers[key](settings.source) for key in unset}
    except (OSError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise UserError(
            f"cannot tell how {name} is meant to be used: {error}. For a plain model such as BERT, set "
            "{pooling: mean, prompt: '', window: 0, dense_layers: false} beside `model`"
        ) from None
    return settings.model_copy(update=found)


def later_modules(source: str) -> list[tuple[str, str]]:
    """The kind and folder of each module that follows the pooling."""
    return [(kind, folder) for kind, folder in _modules(source) if kind not in ("Transformer", "Pooling")]


def _modules(source: str) -> list[tuple[str, str]]:
    modules = [(own["type"].rpartition(".")[2], own["path"]) for own in model_file(source, MODULES) or []]
    if not all(re.fullmatch(r"[\w-]*", folder) for _, folder in modules):
        raise ValueError(f"its {MODULES} names a folder that is not its own")
    return modules


def _has_dense_layers(source: str) -> bool:
    return any(kind not in ("Normalize", "Dropout") for kind, _ in later_modules(source))


def _pooling(source: str) -> str:
    folder = dict(_modules(source)).get("Pooling")
    stored = _usage_file(source, name := f"{folder or '1_Pooling'}/config.json")
    if folder and not stored:
        raise ValueError(f"its {name} is missing")
    start = "pooling_mode_"
    modes = [key.removeprefix(start) for key, value in stored.items() if key.startswith(start) and value]
    given = stored.get("pooling_mode") or modes or "mean"
    if (mode := given if isinstance(given, str) else " and ".join(given)) not in POOLINGS:
        raise ValueError(f"it pools by {mode}, which `pooling` does not offer")
    return POOLINGS[mode]


def _prompt(source: str) -> str:
    stored = _usage_file(source, "config_sentence_transformers.json")
    prompts = {name.lower(): prompt for name, prompt in (stored.get("prompts") or {}).items()}
    return (
        prompts.get("classification") or prompts.get((stored.get("default_prompt_name") or "").lower()) or ""
    )


def _window(source: str) -> int:
    return int(_usage_file(source, "sentence_bert_config.json").get("max_seq_length") or 0)


def _usage_file(source: str, name: str) -> dict[str, Any]:
    """A model on the hub has these files only if it has a list of modules."""
    return model_file(source, name) if is_folder(split_source(source)[0]) or _modules(source) else {}


@cache
def _download(model: str, commit: str, name: str) -> Path | None:
    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    if try_to_load_from_cache(model, name, revision=commit) is _CACHED_NO_EXIST:
        return None
    try:
        return Path(hf_hub_download(model, name, revision=commit))
    except LocalEntryNotFoundError:  # also from a mirror of the hub that answers with a bare 404
        if (names := _file_names(model, commit)) and name not in names:
            return None
        raise OSError(f"its {name} was never downloaded; run once with access to the model hub") from None
    except EntryNotFoundError:
        return None


def _file_names(model: str, commit: str) -> list[str]:
    """Those of the model on the hub, or none if they cannot be found out."""
    import huggingface_hub as hub

    # A newer client keeps the list with a snapshot, for use offline.
    with contextlib.suppress(Exception), hub.utils.disable_progress_bars():
        hub.snapshot_download(model, revision=commit, allow_patterns="config.json")
    with contextlib.suppress(Exception):
        return [file.path for file in hub.get_cached_repo_tree(model, revision=commit)]
    with contextlib.suppress(Exception):
        return hub.list_repo_files(model, revision=commit)
    return []


def model_path(source: str, name: str) -> Path | None:
    """None only if the model is known to have no such file."""
    model, _ = split_source(source)
    path = Path(model, name) if is_folder(model) else _download(model, revision(source), name)
    return path if path and path.is_file() else None


def model_file(source: str, name: str) -> Any:
    return json.loads(path.read_bytes()) if (path := model_path(source, name)) else {}
