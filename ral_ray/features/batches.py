"""Batches of tokens, grouped by length so that little of them is padding."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from ral_ray.features.columns import padded
from ral_ray.features.hardware import device, one_thread
from ral_ray.util.arrays import Floats, Rows

# A CPU is fastest while a batch fits its cache; a GPU needs large batches to stay busy.
TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 65_536}
BATCHES_SORTED_TOGETHER = 16

Forward = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # of token ids and their mask


@dataclass(frozen=True)
class TokenMatrix:
    ids: NDArray[Any]  # texts x longest text, padded on the right
    lengths: NDArray[Any]
    padding: int

    @classmethod
    def of(cls, ids: pa.ChunkedArray, padding: int) -> "TokenMatrix":
        return cls(*padded(ids, padding), padding)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Rows) -> "TokenMatrix":
        return TokenMatrix(self.ids[rows], self.lengths[rows], self.padding)

    def batch(self, rows: Rows, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Token ids and the attention mask."""
        ids = np.full((len(rows), width), self.padding, np.int64)
        ids[:, : self.ids.shape[1]] = self.ids[rows, :width]
        return ids, np.arange(width) < self.lengths[rows, None]


def token_mean(hidden: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (hidden.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def last_token(hidden: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return hidden[torch.arange(len(hidden), device=hidden.device), mask.sum(1) - 1]


def to_device(array: NDArray[Any]) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    # A copy from pinned memory does not wait for the GPU's earlier work.
    return tensor.pin_memory().cuda(non_blocking=True) if device().type == "cuda" else tensor


def map_batches(tokens: TokenMatrix, forward: Forward, cost: int = 1, pad: bool = True) -> Floats:
    """`forward`'s row for each text, in the order of the texts. A higher `cost` makes batches smaller.

    Without `pad`, a batch holds texts of one length.
    """
    order = np.argsort(-tokens.lengths, kind="stable")
    budget = TOKENS_PER_BATCH[device().type] // cost
    outputs, done = [], 0
    while done < len(order):
        rows = _first_batch(tokens, order[done:], budget, pad)
        try:
            outputs.append(_output(forward, tokens, rows))
            done += len(rows)
        except torch.OutOfMemoryError:
            if len(rows) == 1:
                raise
            budget //= 2
    return torch.cat(outputs).cpu().numpy()[np.argsort(order)]


def map_batches_on_cores(tokens: TokenMatrix, forward: Forward, cost: int = 1, pad: bool = True) -> Floats:
    """As `map_batches`, but on a CPU each thread takes whole batches. It does not inherit autocast.

    Threads that share a batch wait for each other after every operation, and for long on a busy machine.
    """
    if device().type != "cpu" or (threads := torch.get_num_threads()) == 1:
        return map_batches(tokens, forward, cost, pad)
    order = rest = np.argsort(-tokens.lengths, kind="stable")
    batches = []
    while len(rest):
        batches.append(_first_batch(tokens, rest, TOKENS_PER_BATCH["cpu"] // cost, pad))
        rest = rest[len(batches[-1]) :]
    with one_thread(), ThreadPoolExecutor(threads) as executor:
        outputs = list(executor.map(partial(_output, forward, tokens), batches))
    return torch.cat(outputs).numpy()[np.argsort(order)]


def _first_batch(tokens: TokenMatrix, longest_first: Rows, budget: int, pad: bool) -> Rows:
    width = tokens.lengths[longest_first[0]]
    rows = longest_first[: max(1, budget // width)]
    return rows if pad else rows[tokens.lengths[rows] == width]


@torch.no_grad()
def _output(forward: Forward, tokens: TokenMatrix, rows: Rows) -> torch.Tensor:
    inputs = tokens.batch(rows, tokens.lengths[rows[0]])
    return forward(*map(to_device, inputs)).to(torch.float32, copy=True)


def training_batches(lengths: NDArray[Any], size: int, rng: np.random.Generator) -> list[Rows]:
    """One epoch. Texts are sorted only within random groups, so batches differ from epoch to epoch."""
    shuffled = rng.permutation(len(lengths))
    batches = []
    for start in range(0, len(shuffled), size * BATCHES_SORTED_TOGETHER):
        group = shuffled[start : start + size * BATCHES_SORTED_TOGETHER]
        group = group[np.argsort(lengths[group], kind="stable")]
        batches += np.split(group, range(size, len(group), size))
    return [batches[position] for position in rng.permutation(len(batches))]
