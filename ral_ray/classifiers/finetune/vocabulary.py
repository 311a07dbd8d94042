"""Trains only the token embeddings that the labelled texts use.

The others get no gradient, so Adam would leave them as they are. Yet zeroing and stepping their rows
takes a third of the time of a small encoder.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional


class _UsedRows(nn.Module):
    def __init__(self, table: nn.Embedding, used: torch.Tensor) -> None:
        super().__init__()
        self._all_rows = table.weight.detach()  # a plain tensor, which optimisers and snapshots skip
        self.rows = nn.Parameter(self._all_rows[used])
        self._places = torch.full((table.num_embeddings,), -1, device=used.device)
        self._places[used] = torch.arange(len(used), device=used.device)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        places = self._places[ids]
        trained = functional.embedding(places.clamp(min=0), self.rows)
        return torch.where(places[..., None] >= 0, trained, functional.embedding(ids, self._all_rows))


@contextmanager
def training_only(ids: NDArray[Any], encoder: Any) -> Iterator[None]:
    table = encoder.get_input_embeddings()
    if type(table) is not nn.Embedding:  # a subclass may scale or transform its rows
        yield
        return
    used = torch.from_numpy(np.unique(ids)).long().to(table.weight.device)
    encoder.set_input_embeddings(part := _UsedRows(table, used))
    try:
        yield
    finally:
        table.weight.data[used] = part.rows.data
        encoder.set_input_embeddings(table)
