"""Forward passes of pretrained models that are never trained."""

from typing import Any

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ral_ray.features.batches import TokenMatrix, last_token, map_batches, map_batches_on_cores, token_mean
from ral_ray.features.columns import padded
from ral_ray.features.dense import load_dense_layers
from ral_ray.features.hardware import device, number_format
from ral_ray.features.int8 import load_int8_encoder, suits_hardware
from ral_ray.features.models import load_encoder, load_language_model, padding_id, tokenize
from ral_ray.util.arrays import Floats

LOGITS_COST = 4  # a vocabulary of logits per token takes far more memory than a hidden state
INT8_COST = 2  # rounding makes copies, which should still fit the CPU's cache


POOLINGS = {
    "mean": token_mean,
    "cls": lambda hidden, mask: hidden[:, 0],
    "last": last_token,
    "max": lambda hidden, mask: hidden.masked_fill(~mask[..., None], -torch.inf).amax(1),
}


def embed(
    model: str, texts: list[list[list[int]]], pooling: str, precision: str, dense_layers: bool
) -> Floats:
    """For each text, the mean of its windows' vectors, weighted by their lengths.

    `precision` is `fp32`, `auto`, or `int8`: that where it suits the hardware and the model, and else `auto`.
    """
    rounded = load_int8_encoder(model) if precision == "int8" and suits_hardware() else None
    encoder = rounded or load_encoder(model, number_format(precision)).to(device())
    later = load_dense_layers(model).to(device()) if dense_layers else torch.nn.Identity()

    def pooled(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        hidden = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        return later(POOLINGS[pooling](hidden, mask).float())

    # A tokenizer that adds no special tokens may find none at all in a text.
    windows = [window or [padding_id(model)] for text in texts for window in text]
    tokens = TokenMatrix.of(pa.chunked_array([windows], pa.large_list(pa.int32())), padding_id(model))
    counts = np.array([len(text) for text in texts])
    starts = counts.cumsum() - counts
    shares = tokens.lengths / np.add.reduceat(tokens.lengths, starts).repeat(counts)
    # Padding changes the last bits of a sum, and rounding to int8 would magnify that.
    vectors = map_batches_on_cores(tokens, pooled, INT8_COST if rounded else 1, pad=not rounded)
    return np.add.reduceat(vectors * shares[:, None].astype(np.float32), starts)


def surprisal(model: str, texts: list[str], max_length: int, precision: str) -> tuple[Floats, NDArray[Any]]:
    """All texts' token losses end to end, zero at special tokens, and the length of each text."""
    network = load_language_model(model, number_format(precision)).to(device())
    encoded = tokenize(model, texts, max_length)
    tokens = TokenMatrix.of(encoded["ids"], padding_id(model))
    width = tokens.ids.shape[1]

    def token_losses(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        logits = network(input_ids=ids, attention_mask=mask).logits
        losses = functional.cross_entropy(logits.flatten(0, 1), ids.flatten(), reduction="none")
        return functional.pad(losses.view_as(ids), (0, width - ids.shape[1]))

    losses = map_batches(tokens, token_losses, LOGITS_COST)
    losses[padded(encoded["special"])[0] == 1] = 0
    return losses[np.arange(width) < tokens.lengths[:, None]], tokens.lengths
