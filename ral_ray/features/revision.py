"""Identifies a model's content without loading it. A source is `MODEL` or `MODEL@REVISION`."""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import TypeVar

from ral_ray.config.classifier import PretrainedConfig
from ral_ray.errors import UserError

MODEL_FILES = ("*.json", "*.txt", "*.model", "*.safetensors", "*.bin", "*/config.json", "*_Dense/*model.*")

Config = TypeVar("Config", bound=PretrainedConfig)


def is_folder(model: str) -> bool:
    return Path(model, "config.json").is_file()


def split_source(source: str) -> tuple[str, str | None]:
    model, at, wanted = source.rpartition("@")
    return (model, wanted) if at and not is_folder(source) else (source, None)


def revision(source: str) -> str:
    """A hub model's commit, or a digest of a folder's content, which stays the same if the folder moves."""
    model, wanted = split_source(source)
    if not is_folder(model):
        return wanted if wanted and re.fullmatch("[0-9a-f]{40}", wanted) else _commit(model, wanted)
    paths = sorted(path for pattern in MODEL_FILES for path in Path(model).resolve().glob(pattern))
    found = _digest(tuple((path, path.stat().st_size, path.stat().st_ctime_ns) for path in paths))
    if wanted not in (None, found):
        raise UserError(
            f"the files of the model in {model} have changed; put back those that were used before"
        )
    return found


def pinned(settings: Config) -> Config:
    """With the revision that the model has now. Refuses a folder that no longer has the one that is set."""
    own = {"model": split_source(settings.source)[0], "revision": revision(settings.source)}
    more = [pinned(other) for other in getattr(settings, "more_models", [])]
    return settings.model_copy(update=own | ({"more_models": more} if more else {}))


@cache
def _digest(files: tuple[tuple[Path, int, int], ...]) -> str:
    digest = hashlib.sha256()
    for path, _, _ in files:
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


@cache
def _commit(model: str, wanted: str | None) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, "config.json", revision=wanted)).parent.name
    except Exception as error:  # the hub's client lets those of its HTTP library through, as from a proxy
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"'{model}' is no model folder, and the model hub did not supply it: {reason} "
            "(HF_HUB_OFFLINE=1 uses a model that was downloaded before)"
        ) from None
