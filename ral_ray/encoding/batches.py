"""Batches of tokens, grouped by length so that little of them is padding."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ral_ray.arrays import Floats, Rows
from ral_ray.encoding.hardware import device

# A CPU is fastest while a batch fits its cache; a GPU needs large batches to stay busy.
TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 65_536}
BATCHES_SORTED_TOGETHER = 16


@dataclass(frozen=True)
class TokenMatrix:
    ids: NDArray[Any]  # texts x longest text, padded on the right
    lengths: NDArray[Any]

    def __len__(self) -> int:
        return len(self.lengths)

    def batch(self, rows: Rows) -> tuple[torch.Tensor, torch.Tensor]:
        """Token ids and the attention mask, on the device."""
        lengths = self.lengths[rows]
        width = lengths.max()
        return to_device(self.ids[rows, :width].astype(np.int64)), to_device(
            np.arange(width) < lengths[:, None]
        )


def to_device(array: NDArray[Any]) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    # A copy from pinned memory does not wait for the GPU's earlier work.
    return tensor.pin_memory().cuda(non_blocking=True) if device().type == "cuda" else tensor


@torch.no_grad()
def map_batches(
    tokens: TokenMatrix, forward: Callable[[torch.Tensor, torch.Tensor], torch.Tensor], cost: int = 1
) -> Floats:
    """`forward`'s row for each text, in the order of the texts. A higher `cost` makes GPU batches smaller."""
    order = np.argsort(-tokens.lengths, kind="stable")
    budget = max(TOKENS_PER_BATCH[device().type] // cost, TOKENS_PER_BATCH["cpu"])
    outputs, done = [], 0
    while done < len(order):
        rows = order[done : done + max(1, budget // tokens.lengths[order[done]])]
        try:
            outputs.append(forward(*tokens.batch(rows)).to(torch.float32, copy=True))
            done += len(rows)
        except torch.OutOfMemoryError:
            if len(rows) == 1:
                raise
            budget //= 2
    return torch.cat(outputs).cpu().numpy()[np.argsort(order)]


def training_batches(lengths: NDArray[Any], size: int, rng: np.random.Generator) -> list[Rows]:
    """One epoch. Texts are sorted only within random groups, so batches differ from epoch to epoch."""
    shuffled = rng.permutation(len(lengths))
    batches = []
    for start in range(0, len(shuffled), size * BATCHES_SORTED_TOGETHER):
        group = shuffled[start : start + size * BATCHES_SORTED_TOGETHER]
        group = group[np.argsort(lengths[group], kind="stable")]
        batches += np.split(group, range(size, len(group), size))
    return [batches[position] for position in rng.permutation(len(batches))]
