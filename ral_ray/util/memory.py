"""Measures the most memory that this process holds, on the host and on its GPUs."""

import sys
import threading
import time
import weakref
from typing import Any, NamedTuple

import psutil

SECONDS_BETWEEN_SAMPLES = 0.1


class Memory(NamedTuple):
    host: int  # resident bytes
    gpu: int  # bytes that torch has reserved, without CUDA's own context


class MemoryWatch:
    """Watches for as long as it exists. The system's own peak would be that of an earlier trial."""

    def __init__(self) -> None:
        self._process, self._host = psutil.Process(), 0
        for cuda, device in _gpus():
            cuda.empty_cache()
            cuda.reset_peak_memory_stats(device)
        threading.Thread(target=_keep_sampling, args=[weakref.ref(self)], daemon=True).start()

    def peak(self) -> Memory:
        self.sample()
        return Memory(self._host, sum(cuda.max_memory_reserved(device) for cuda, device in _gpus()))

    def sample(self) -> None:
        self._host = max(self._process.memory_info().rss, self._host)


def _keep_sampling(reference: weakref.ref[MemoryWatch]) -> None:
    while watch := reference():
        watch.sample()
        del watch
        time.sleep(SECONDS_BETWEEN_SAMPLES)


def _gpus() -> list[tuple[Any, int]]:
    torch = sys.modules.get("torch")  # if nothing has loaded it, nothing ran on a GPU
    if not (torch and torch.cuda.is_initialized()):
        return []
    return [(torch.cuda, device) for device in range(torch.cuda.device_count())]
