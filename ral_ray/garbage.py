"""Tunes Python's garbage collector, in the processes that are ours."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Searching the modules of torch, Ray and MLflow, as they load and at exit, takes a third of start-up."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
