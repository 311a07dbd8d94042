"""Converts between Arrow's list columns, in which features are kept, and arrays."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def list_column(values: NDArray[Any], lengths: NDArray[Any]) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths)]), values)


def values_and_lengths(column: pa.ChunkedArray) -> tuple[NDArray[Any], NDArray[Any]]:
    return pc.list_flatten(column).to_numpy(), pc.list_value_length(column).to_numpy()


def padded(column: pa.ChunkedArray, padding: int = 0) -> tuple[NDArray[Any], NDArray[Any]]:
    """A matrix as wide as the longest list, and the length of each row."""
    values, lengths = values_and_lengths(column)
    real = np.arange(lengths.max()) < lengths[:, None]
    matrix = np.full(real.shape, padding, values.dtype)
    matrix[real] = values
    return matrix, lengths
