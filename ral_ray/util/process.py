"""Settings of a whole process. Ray, MLflow and the hub client read theirs as they are imported."""

import atexit
import gc
import os

SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://none",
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
