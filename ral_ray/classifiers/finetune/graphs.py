"""Replays training steps as CUDA graphs, since small batches spend longer launching kernels than in them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from numpy.typing import NDArray

from ral_ray.features.batches import to_device

# Checked on a GPU. Other encoders may read values back in mid-step, which a graph cannot record.
RECORDABLE_MODELS = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")
WIDTH_STEP = 32  # batches are padded to a multiple of this, so that few shapes occur


@cache
def _recording_stream() -> torch.cuda.Stream:
    """One for all fits, since cuBLAS keeps a workspace for each stream that it has met."""
    return torch.cuda.Stream()


class GraphedStep:
    """Keeps a graph for each shape of batch. All share one pool of memory, as only one runs at a time."""

    def __init__(self, step: Callable[..., torch.Tensor]) -> None:
        self._step = step
        self._graphs: dict[Any, tuple[torch.cuda.CUDAGraph, list[torch.Tensor], torch.Tensor]] = {}
        self._rehearsed: set[Any] = set()
        self._memory, self._stream = torch.cuda.graph_pool_handle(), _recording_stream()

    def __call__(self, *arrays: NDArray[Any]) -> torch.Tensor:
        if (shape := arrays[0].shape) not in self._rehearsed:
            self._rehearsed.add(shape)
            return self._rehearse(arrays)
        if shape not in self._graphs:
            graph, inputs = torch.cuda.CUDAGraph(), list(map(to_device, arrays))
            with torch.cuda.graph(graph, self._memory, self._stream, capture_error_mode="thread_local"):
                loss = self._step(*inputs)
            self._graphs[shape] = graph, inputs, loss
        graph, inputs, loss = self._graphs[shape]
        for tensor, array in zip(inputs, arrays, strict=True):
            tensor.copy_(torch.from_numpy(array).pin_memory(), non_blocking=True)
        graph.replay()
        return loss.clone()

    def _rehearse(self, arrays: tuple[NDArray[Any], ...]) -> torch.Tensor:
        """An ordinary step on the recording stream, which sets up what may not be set up in a graph."""
        torch.cuda.synchronize()
        try:
            with torch.cuda.stream(self._stream):
                return self._step(*map(to_device, arrays))
        finally:
            torch.cuda.synchronize()
            torch.cuda.empty_cache()  # neither the graphs nor another stream could reuse this memory
