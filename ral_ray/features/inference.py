"""Forward passes of pretrained models that are never trained."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ral_ray.features.batches import TokenMatrix, map_batches, token_mean
from ral_ray.features.columns import padded
from ral_ray.features.hardware import device, number_format
from ral_ray.features.models import load_encoder, load_language_model, padding_id, tokenize
from ral_ray.util.arrays import Floats

LOGITS_COST = 4  # a vocabulary of logits per token takes far more memory than a hidden state


def embed(model: str, texts: list[str], max_length: int, precision: str) -> Floats:
    encoder = load_encoder(model, number_format(precision)).to(device())

    def mean_pooled(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return token_mean(encoder(input_ids=ids, attention_mask=mask).last_hidden_state, mask)

    tokens = TokenMatrix.of(tokenize(model, texts, max_length)["ids"], padding_id(model))
    return map_batches(tokens, mean_pooled)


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
