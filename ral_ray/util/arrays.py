"""Names for the arrays that pass between the parts, and how they are saved."""

from dataclasses import fields, is_dataclass
from types import NoneType
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save
from scipy.sparse import csr_array

Rows = NDArray[np.int64]  # positions in a split
Labels = NDArray[np.bool_]  # texts x labels
Floats = NDArray[np.floating[Any]]
State = dict[str, NDArray[Any]]  # what a checkpoint keeps of an object
Packed = TypeVar("Packed")


def prefixed(prefix: str, state: State) -> State:
    return {f"{prefix}/{key}": value for key, value in state.items()}


def part(prefix: str, state: State) -> State:
    start = f"{prefix}/"
    return {key.removeprefix(start): value for key, value in state.items() if key.startswith(start)}


def serialised(state: State) -> bytes:
    # safetensors writes an array's memory as it lies, so a transposed or strided one must be copied.
    return save({key: array if array.flags.c_contiguous else array.copy() for key, array in state.items()})


def pack(value: Any) -> State:
    """The arrays in a dataclass's public fields: dense ones, sparse ones, and those of nested dataclasses."""
    state: State = {}
    for name in (field.name for field in fields(value) if not field.name.startswith("_")):
        item = getattr(value, name)
        if is_dataclass(item):
            state |= prefixed(name, pack(item))
        elif isinstance(item, csr_array):
            sparse = {"data": item.data, "indices": item.indices, "starts": item.indptr}
            state |= prefixed(name, sparse | {"shape": np.array(item.shape)})
        elif isinstance(item, np.ndarray):
            state[name] = item
    return state


def unpack(kind: type[Packed], state: State, *settings: object) -> Packed:
    """The reverse of `pack`. A field that is no array gets the one of `settings` that has its type."""
    items: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        own = part(name, state)
        if name.startswith("_"):
            continue
        if NoneType in get_args(hint):
            if not own and name not in state:
                items[name] = None
                continue
            hint = get_args(hint)[0]
        if given := [item for item in settings if type(item) is hint]:
            items[name] = given[0]
        elif isinstance(hint, type) and is_dataclass(hint):
            items[name] = unpack(hint, own, *settings)
        elif hint is csr_array:
            items[name] = csr_array((own["data"], own["indices"], own["starts"]), tuple(own["shape"]))
            items[name].check_format()  # scipy trusts the indices, and would read outside its arrays
        else:
            items[name] = state[name]
    return kind(**items)
