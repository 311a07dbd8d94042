"""Times a command, and watches the memory of all its processes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from huggingface_hub.constants import HF_HOME

CHECKOUT = Path(__file__).resolve().parent.parent
RAL_RAY = Path(sys.executable).with_name("ral-ray")


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    printed: str


def measure(command, folder, cache=None, status=0):
    """The feature cache is empty unless one is given. No download of a model is timed."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as log:
        settings = {"XDG_CACHE_HOME": str(cache or empty), "HF_HOME": HF_HOME, "HF_HUB_OFFLINE": "1"}
        environment = os.environ | settings | {"PYTHONPATH": str(CHECKOUT), "RAY_ADDRESS": "local"}
        environment.pop("MLFLOW_TRACKING_URI", None)
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while process.returncode is None:
            peak = max(peak, _bytes_in_use(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout=2)
        seconds = time.perf_counter() - started
        log.seek(0)
        if process.returncode != status:
            sys.exit(f"{command} failed:\n{log.read()}")
        return Measured(seconds, peak / 1e9, log.read())


def _bytes_in_use(pid):
    """Proportional set size, which counts a page that processes share only once."""
    total, parent = 0, psutil.Process(pid)
    for process in [parent, *parent.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total
