"""What an exported model's folder holds. Nothing in it is a pickle, and no text is in it."""

from dataclasses import fields, is_dataclass
from typing import Any, Literal, TypeVar, get_type_hints

import numpy as np
from pydantic import BaseModel, Field
from scipy.sparse import csr_array

from ral_ray.util.arrays import State, part, prefixed

# The arrays are named after the fields of `FittedKernel`. Changing them or their meaning is a new format.
FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"

Packed = TypeVar("Packed")


class Label(BaseModel):
    key: str
    name: str
    threshold: float = Field(ge=0, le=1)  # the label is given from this score up


class Description(BaseModel):
    format: int = FORMAT
    kind: Literal["frozen", "residual", "paper"]
    labelled_texts: int
    source_model: str
    encoder: str = Field(pattern=r"^encoder-\w+$")  # the subfolder with that model and its tokenizer
    max_length: int
    precision: Literal["auto", "fp32"]
    head: Literal["linear", "cnn"]
    labels: list[Label]


def pack(value: Any) -> State:
    """The arrays of a dataclass whose fields are arrays, sparse matrices or more such dataclasses."""
    state: State = {}
    for field in fields(value):
        item = getattr(value, field.name)
        if is_dataclass(item):
            state |= prefixed(field.name, pack(item))
        elif isinstance(item, csr_array):
            sparse = {"data": item.data, "indices": item.indices, "starts": item.indptr}
            state |= prefixed(field.name, sparse | {"shape": np.array(item.shape)})
        else:
            state[field.name] = item
    return state


def unpack(kind: type[Packed], state: State) -> Packed:
    items: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        own = part(name, state)
        if isinstance(hint, type) and is_dataclass(hint):
            items[name] = unpack(hint, own)
        elif hint is csr_array:
            items[name] = csr_array((own["data"], own["indices"], own["starts"]), tuple(own["shape"]))
            items[name].check_format()  # scipy trusts the indices, and would read outside its arrays
        else:
            items[name] = state[name]
    return kind(**items)
