"""The fine-tuned network: an encoder under the linear head of the 2023 paper or the CNN of the 2022 one."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from ral_ray.features.batches import last_token, token_mean

# In these, nothing after a layer's attention mixes the tokens.
BERT_LAYOUTS = ("bert", "camembert", "electra", "roberta", "xlm-roberta")


class FirstToken(nn.Module):
    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.size, self.dropout = hidden_size, 0.1

    def forward(self, hidden: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return hidden[:, 0]


class LastToken(FirstToken):
    def forward(self, hidden: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return last_token(hidden, mask)


class MeanOfTokens(FirstToken):
    def forward(self, hidden: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return token_mean(hidden, mask)


class Convolutions(nn.Module):
    WIDTHS = (2, 3, 4)
    FILTERS = 256

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.size, self.dropout = self.FILTERS * len(self.WIDTHS), 0.2
        # A linear layer over each window is a convolution, and needs no kernel compiled for each length.
        self.filters = nn.ModuleList(nn.Linear(width * hidden_size, self.FILTERS) for width in self.WIDTHS)

    def forward(self, hidden: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        length = hidden.shape[1]
        hidden = functional.pad(hidden * mask[..., None], (0, 0, 0, max(self.WIDTHS) - 1))
        maxima = []
        for width, filters in zip(self.WIDTHS, self.filters, strict=True):
            windows = torch.cat([hidden[:, shift : shift + length] for shift in range(width)], dim=2)
            # After the ReLU nothing is below zero, so zeroed padding never wins the maximum.
            maxima.append((filters(windows).relu() * mask[..., None]).amax(1))
        return torch.cat(maxima, dim=1)


Pooling = FirstToken | Convolutions


class Network(nn.Module):
    def __init__(self, encoder: Any, pooling: Pooling, label_count: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.pooling = pooling
        self.output = nn.Sequential(
            nn.Dropout(self.pooling.dropout), nn.Linear(self.pooling.size, label_count)
        )
        if type(pooling) is FirstToken and encoder.config.model_type in BERT_LAYOUTS:
            encoder.encoder.layer[-1].attention.output.register_forward_pre_hook(_first_token_only)

    def represent(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.pooling(self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state, mask)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        representation = self.represent(ids, mask)
        # bf16 logits would be too coarse for a threshold between close probabilities.
        with torch.autocast(ids.device.type, enabled=False):
            return self.output(representation.float())


def _first_token_only(_: nn.Module, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    """Spares three quarters of the last layer's work, on tokens that the head never reads."""
    return tuple(hidden[:, :1] for hidden in inputs)
