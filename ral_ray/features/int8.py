"""Runs an encoder's linear layers in 8-bit integers, on the oneDNN kernels that come with torch."""

import copy
from functools import lru_cache
from typing import Any

import torch
from torch import nn

from ral_ray.features.batches import token_mean
from ral_ray.features.hardware import device
from ral_ray.features.models import load_encoder, load_tokenizer

# Without VNNI, a CPU adds two products in 16 bits. 2 x 255 x 64 still fits, so no CPU saturates.
WEIGHT_STEPS = 64
INPUT_STEPS, INPUT_ZERO = 127, 128
TYPICAL_TOKENS = 512  # oneDNN lays the weights out for batches of this size
LEAST_WIDTH = 256  # in a narrower model, rounding the inputs takes as long as it saves
MOST_ERROR = 0.15  # of a text's vector, as a share of its distance from the mean of the probes
PROBES = (
    "The pump leaks at the shaft seal.",
    "Which flour makes the best bread?",
    "Shares fell by 3% after the merger was called off.",
    "Tumour cells that lack p53 escape apoptosis.",
)


class Int8Linear(nn.Module):
    """Each token has a scale of its own, so its result does not depend on the rest of the batch."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self._scales = _largest(weight)[:, 0] / WEIGHT_STEPS
        steps = (weight / self._scales[:, None]).round().to(torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(steps, [TYPICAL_TOKENS, linear.in_features])
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        scale = _largest(hidden) / INPUT_STEPS
        # By way of int16, torch converts twice as fast.
        steps = hidden.mul(1 / scale).add_(INPUT_ZERO + 0.5).to(torch.int16).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            *(steps, 1.0, INPUT_ZERO, self._weight, self._scales, self._zeros),
            *(None, 1.0, 0, torch.float32, "none", [], ""),  # no bias, float output, no activation
        )
        return products.mul_(scale).add_(self._bias)


def suits_hardware() -> bool:
    """Whether this is an x86 CPU without AMX. With it, bf16 has matrix units of its own."""
    is_x86 = device().type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and not torch.cpu._is_amx_tile_supported()


@lru_cache(maxsize=4)
@torch.no_grad()
def load_int8_encoder(model: str) -> Any:
    """None if the model would be no faster in int8, would fail, or would give other vectors."""
    encoder = load_encoder(model, torch.float32)
    if getattr(encoder.config, "hidden_size", 0) < LEAST_WIDTH:
        return None
    exact = _probed(encoder, model)
    try:
        rounded = copy.deepcopy(encoder, {id(weights): weights for weights in encoder.parameters()})
        _swap_linear_layers(rounded)
        errors = _probed(rounded, model) - exact
    except (AttributeError, RuntimeError, TypeError):  # some architectures read a layer's weights themselves
        return None
    return rounded if errors.norm() <= MOST_ERROR * (exact - exact.mean(0)).norm() else None


def _probed(encoder: Any, model: str) -> torch.Tensor:
    vectors = []
    for ids in load_tokenizer(model)(list(PROBES))["input_ids"]:
        mask = torch.ones(1, len(ids), dtype=torch.bool)
        vectors.append(token_mean(encoder(torch.tensor([ids]), attention_mask=mask).last_hidden_state, mask))
    return torch.cat(vectors)


def _swap_linear_layers(module: nn.Module) -> None:
    for name, child in module.named_children():
        if type(child) is nn.Linear:
            setattr(module, name, Int8Linear(child))
        else:
            _swap_linear_layers(child)


def _largest(rows: torch.Tensor) -> torch.Tensor:
    return torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True)).clamp_(min=1e-12)
