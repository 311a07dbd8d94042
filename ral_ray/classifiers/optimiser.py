"""One optimiser step on one batch, whether that is split for lack of memory or among processes."""

import numpy as np
import torch
from torch import distributed
from torch.nn import functional

from ral_ray.arrays import Labels, Rows
from ral_ray.encoding.batches import TokenMatrix, to_device
from ral_ray.encoding.hardware import autocast, device


def own_share(rows: Rows) -> Rows:
    """This process's part of the rows, if it is one of several that train together."""
    if not distributed.is_initialized():
        return rows
    return rows[distributed.get_rank() :: distributed.get_world_size()]


def sum_over_processes(tensors: list[torch.Tensor]) -> None:
    if distributed.is_initialized():
        for transfer in [distributed.all_reduce(tensor, async_op=True) for tensor in tensors]:
            transfer.wait()


class Optimiser:
    def __init__(self, network: torch.nn.Module, learning_rate: float, precision: str) -> None:
        self._network, self._precision = network, precision
        self._adam = torch.optim.Adam(network.parameters(), learning_rate, fused=True)
        self._parts = 1

    def restart(self) -> None:
        """Forgets Adam's moments, as a new optimiser would."""
        for moments in self._adam.state.values():
            for moment in moments.values():
                moment.zero_()

    def step(self, tokens: TokenMatrix, labels: Labels, batch: Rows) -> torch.Tensor:
        """The batch's mean loss, left on the device so that the caller need not wait for it."""
        rows, weight = own_share(batch), 1 / len(batch)
        if len(rows) == 0:
            rows, weight = batch[:1], 0  # every process must have gradients to add
        while True:
            self._adam.zero_grad()
            try:
                loss = self._accumulate(tokens, labels, rows, weight)
                break
            except torch.OutOfMemoryError:
                if self._parts >= len(rows):
                    raise
                self._parts *= 2
        sum_over_processes(
            [loss, *(weight.grad for weight in self._network.parameters() if weight.grad is not None)]
        )
        self._adam.step()
        return loss

    def _accumulate(self, tokens: TokenMatrix, labels: Labels, rows: Rows, weight: float) -> torch.Tensor:
        total = torch.zeros((), device=device())
        for part in np.array_split(rows, min(self._parts, len(rows))):
            with autocast(self._precision):
                logits = self._network(*tokens.batch(part))
            losses = functional.binary_cross_entropy_with_logits(
                logits, to_device(labels[part]).float(), reduction="none"
            )
            loss = losses.mean(1).sum() * weight
            loss.backward()
            total += loss.detach()
        return total
