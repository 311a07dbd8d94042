"""Named random streams.

A stream depends only on the seed and its name, never on earlier draws. A resumed trial therefore
needs no generator state, and neither the order of calls nor the number of workers changes a result.
"""

import hashlib

import numpy as np


def stream(seed: int, *name: str | int) -> np.random.Generator:
    digest = hashlib.sha256("/".join(map(str, (seed, *name))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16], "little"))


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for a library that takes an integer."""
    return int(rng.integers(2**31))
