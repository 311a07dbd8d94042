"""Settings of a whole process. Ray, MLflow and the hub client read theirs as they are imported."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://none",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # it answers SIGTERM with a stack dump
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "DO_NOT_TRACK": "1",
}


def silence_libraries() -> None:
    """Switches off what the libraries would send out."""
    os.environ.update(SWITCHES)


def keep_ray_on_loopback() -> None:
    """Otherwise Ray finds the machine's address by way of a public resolver.

    It then listens on every interface, and dials that address in place of a loopback one that it is given.
    """
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


def collect_garbage_rarely() -> None:
    """Searching the modules of torch, Ray and MLflow, as they load and at exit, takes a third of start-up."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def limit_threads(count: int) -> None:
    from threadpoolctl import threadpool_limits

    os.environ["OMP_NUM_THREADS"] = str(count)  # for the libraries that are loaded later
    threadpool_limits(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    """Slurm and Kubernetes stop a job with SIGTERM."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
