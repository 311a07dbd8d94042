"""The layers that sentence-transformers puts after an encoder's pooling, as in LaBSE and distiluse."""

import shutil
from functools import lru_cache
from pathlib import Path
from pickle import UnpicklingError

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from ral_ray.errors import UserError
from ral_ray.features.revision import split_source
from ral_ray.features.usage import MODULES, later_modules, model_file, model_path

WEIGHTS, OLD_WEIGHTS = "model.safetensors", "pytorch_model.bin"


class Normalize(nn.Module):
    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return nn.functional.normalize(vectors)


@lru_cache(maxsize=4)
def load_dense_layers(source: str) -> nn.Sequential:
    try:
        return nn.Sequential(*(_layer(source, kind, folder) for kind, folder in later_modules(source))).eval()
    except (
        OSError,
        ValueError,
        KeyError,
        AttributeError,
        RuntimeError,
        SafetensorError,
        UnpicklingError,
    ) as error:
        raise UserError(
            f"cannot apply the layers after the pooling of {split_source(source)[0]}: "
            f"{str(error).splitlines()[0]}. `dense_layers: false` leaves them out"
        ) from None


def save_dense_layers(source: str, target: Path) -> None:
    """In the same layout, but never as a pickle."""
    names = [MODULES] if later_modules(source) else []
    for kind, folder in later_modules(source):
        if kind == "Dense":
            (target / folder).mkdir()
            save_file(_weights(source, folder), target / folder / WEIGHTS)
            names.append(f"{folder}/config.json")
    for name in names:
        shutil.copyfile(str(model_path(source, name)), target / name)


def _layer(source: str, kind: str, folder: str) -> nn.Module:
    if kind in ("Normalize", "Dropout"):
        return Normalize() if kind == "Normalize" else nn.Identity()
    if kind != "Dense" or (config := model_file(source, f"{folder}/config.json")).get("use_residual"):
        raise ValueError(f"{folder} is no plain Dense layer")
    linear = nn.Linear(config["in_features"], config["out_features"], config.get("bias", True), device="meta")
    weights = {name.removeprefix("linear."): own.float() for name, own in _weights(source, folder).items()}
    linear.load_state_dict(weights, assign=True)
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    return nn.Sequential(linear, getattr(nn, activation)())


def _weights(source: str, folder: str) -> dict[str, torch.Tensor]:
    if path := model_path(source, f"{folder}/{WEIGHTS}"):
        return load_file(path)
    if path := model_path(source, f"{folder}/{OLD_WEIGHTS}"):
        return torch.load(path, map_location="cpu", weights_only=True)
    raise ValueError(f"{folder} has no weights")
