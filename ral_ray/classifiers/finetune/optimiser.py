"""One optimiser step on one batch: replayed, split for lack of memory, or shared among processes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import distributed
from torch.nn import functional

from ral_ray.classifiers.finetune.graphs import RECORDABLE_MODELS, WIDTH_STEP, GraphedStep
from ral_ray.classifiers.finetune.heads import Network
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.features.batches import TokenMatrix, to_device
from ral_ray.features.hardware import autocast, device, load_moments, moments_of
from ral_ray.util.arrays import Floats, Labels, Rows, State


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
    def __init__(self, network: Network, settings: ClassifierConfig) -> None:
        self._network, self._settings = network, settings
        on_gpu = device().type == "cuda"
        head = [*network.pooling.parameters(), *network.output.parameters()]
        # A head that starts from nothing needs larger steps than one that corrects another classifier.
        head_rate = settings.head_learning_rate if settings.recipe == "paper" else None
        groups: list[dict[str, Any]] = [
            {"params": network.encoder.parameters()},
            {"params": head, "lr": head_rate or settings.learning_rate},
        ]
        self._adam = torch.optim.Adam(groups, settings.learning_rate, fused=True, capturable=on_gpu)
        self._parts = 1
        recordable = network.encoder.config.model_type in RECORDABLE_MODELS
        self._graphed = (
            GraphedStep(self._descend) if on_gpu and recordable and not distributed.is_initialized() else None
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Gives the graphs' memory back now, since other trials may share the GPU."""
        self._graphed = None
        self._adam.zero_grad()
        torch.cuda.empty_cache()

    def step(self, examples: Examples, batch: Rows) -> torch.Tensor:
        """The batch's mean loss, left on the device so that the caller need not wait for it."""
        while True:
            try:
                arrays = self._arrays(examples, batch)
                return self._graphed(*arrays) if self._graphed else self._descend(*map(to_device, arrays))
            except torch.OutOfMemoryError:
                if self._graphed:
                    self._graphed = None
                elif self._parts < len(batch):
                    self._parts *= 2
                else:
                    raise

    def state(self) -> State:
        return moments_of(self._adam)

    def restore(self, state: State) -> None:
        load_moments(self._adam, state)

    def _arrays(self, examples: Examples, batch: Rows) -> list[NDArray[Any]]:
        """Rows of no weight fill a graph's fixed shape, and give every process a gradient to add."""
        own = own_share(batch)
        size = self._settings.batch_size if self._graphed else max(len(own), 1)
        rows = np.concatenate([own, np.full(size - len(own), batch[0])])
        weights = ((np.arange(size) < len(own)) / len(batch)).astype(np.float32)
        width = int(examples.tokens.lengths[rows].max())
        if self._graphed:
            width = min(width + -width % WIDTH_STEP, self._settings.max_length)
        inputs = examples.tokens.batch(rows, width)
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
