"""Names for the arrays that pass between the parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

Rows = NDArray[np.int64]  # positions in a split
Labels = NDArray[np.bool_]  # texts x labels
Floats = NDArray[np.floating[Any]]
State = dict[str, NDArray[Any]]  # what a checkpoint keeps of an object


def prefixed(prefix: str, state: State) -> State:
    return {f"{prefix}/{key}": value for key, value in state.items()}


def part(prefix: str, state: State) -> State:
    start = f"{prefix}/"
    return {key.removeprefix(start): value for key, value in state.items() if key.startswith(start)}


def serialised(state: State) -> bytes:
    # safetensors writes an array's memory as it lies, so a transposed or strided one must be copied.
    return save({key: array if array.flags.c_contiguous else array.copy() for key, array in state.items()})
