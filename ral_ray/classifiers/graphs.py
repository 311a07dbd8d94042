"""Replays training steps as CUDA graphs, since small batches spend longer launching kernels than in them."""

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray

from ral_ray.encoding.batches import to_device

# Checked on a GPU. Other encoders may read values back in mid-step, which a graph cannot record.
RECORDABLE_MODELS = {"bert", "distilbert", "roberta", "xlm-roberta"}


class GraphedStep:
    """Keeps a graph for each shape of batch. All share one pool of memory, as only one runs at a time."""

    def __init__(self, step: Callable[..., torch.Tensor]) -> None:
        self._step = step
        self._graphs: dict[
            tuple[int, ...], tuple[torch.cuda.CUDAGraph, list[torch.Tensor], torch.Tensor]
        ] = {}
        self._memory = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()

    def __call__(self, *arrays: NDArray[Any]) -> torch.Tensor:
        if (shape := arrays[0].shape) not in self._graphs:
            return self._run_and_record([to_device(array) for array in arrays])
        graph, inputs, loss = self._graphs[shape]
        for tensor, array in zip(inputs, arrays, strict=True):
            tensor.copy_(torch.from_numpy(array).pin_memory(), non_blocking=True)
        graph.replay()
        return loss.clone()

    def _run_and_record(self, inputs: list[torch.Tensor]) -> torch.Tensor:
        """Recording runs nothing. The real step before it also sets up what may not be set up in a graph."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            loss = self._step(*inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._memory, self._stream, capture_error_mode="thread_local"):
            recorded_loss = self._step(*inputs)
        self._graphs[tuple(inputs[0].shape)] = graph, inputs, recorded_loss
        return loss
