"""Keeps a fit's progress under a digest of its inputs, so that whoever makes the same fit goes on from it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from ral_ray.util.arrays import State, serialised


@dataclass(frozen=True)
class Snapshots:
    """Files that all trials of a sweep can reach."""

    read: Callable[[str], bytes | None]
    write: Callable[[str, bytes], None]
    name: str

    def of(self, *inputs: str | NDArray[Any]) -> Self:
        digest = hashlib.sha256()
        for each in inputs:
            digest.update(each.encode() if isinstance(each, str) else np.ascontiguousarray(each).data)
        return replace(self, name=f"{self.name}{digest.hexdigest()[:32]}.safetensors")

    def load(self) -> State | None:
        return None if (content := self.read(self.name)) is None else load(content)

    def save(self, state: State) -> None:
        self.write(self.name, serialised(state))
