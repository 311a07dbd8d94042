"""One optimiser step on one batch: split for lack of memory, or shared among processes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import distributed
from torch.nn import functional

from ral_ray.arrays import Floats, Labels, Rows
from ral_ray.classifiers.heads import Network
from ral_ray.encoding.batches import TokenMatrix, to_device
from ral_ray.encoding.hardware import autocast, device

if TYPE_CHECKING:  # so that the GPU benchmark runs on a host without pydantic
    from ral_ray.config import ClassifierConfig


@dataclass(frozen=True)
class Examples:
    tokens: TokenMatrix
    labels: Labels
    offsets: Floats  # added to the network's logits


def own_share(rows: Rows) -> Rows:
    """This process's part of the rows, if it is one of several that train together."""
    if not distributed.is_initialized():
        return rows
    return rows[distributed.get_rank() :: distributed.get_world_size()]


def sum_over_processes(tensors: list[torch.Tensor]) -> None:
    if distributed.is_initialized():
        for transfer in [distributed.all_reduce(tensor, async_op=True) for tensor in tensors]:
            assert transfer is not None
            transfer.wait()


class Optimiser:
    def __init__(self, network: Network, settings: "ClassifierConfig") -> None:
        self._network, self._settings = network, settings
        self._adam = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
        self._parts = 1

    def step(self, examples: Examples, batch: Rows) -> torch.Tensor:
        """The batch's mean loss, left on the device so that the caller need not wait for it."""
        while True:
            try:
                return self._descend(*map(to_device, self._arrays(examples, batch)))
            except torch.OutOfMemoryError:
                if self._parts >= len(batch):
                    raise
                self._parts *= 2

    def _arrays(self, examples: Examples, batch: Rows) -> list[NDArray[Any]]:
        """A process whose share is empty gets a row of no weight, so that it has a gradient to add."""
        own = own_share(batch)
        rows = own if len(own) else batch[:1]
        weights = np.full(len(rows), bool(len(own)) / len(batch), np.float32)
        inputs = examples.tokens.batch(rows, examples.tokens.lengths[rows].max())
        return [*inputs, examples.offsets[rows], examples.labels[rows].astype(np.float32), weights]

    def _descend(self, *batch: torch.Tensor) -> torch.Tensor:
        self._adam.zero_grad()
        total = torch.zeros((), device=device())
        parts = zip(*(tensor.chunk(self._parts) for tensor in batch), strict=True)
        for ids, mask, offsets, labels, weights in parts:
            with autocast(self._settings.precision):
                logits = offsets + self._network(ids, mask)
            loss = (
                functional.binary_cross_entropy_with_logits(logits, labels, reduction="none").mean(1)
                @ weights
            )
            loss.backward()
            total += loss.detach()
        gradients = [weight.grad for weight in self._network.parameters() if weight.grad is not None]
        sum_over_processes([total, *gradients])
        self._adam.step()
        return total
