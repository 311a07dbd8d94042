"""Runs a sweep's `Tracker` in a process of its own, where MLflow's start and writes hold up no trial.

The two processes exchange lines of JSON. The tracker's process ends when its input closes, so it does not
outlive a run that was killed.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.trials import Trial
from ral_ray.tracking import store
from ral_ray.tracking.sweeps import BEHIND, TIMEOUT_SECONDS, Tracker
from ral_ray.util.process import collect_garbage_rarely

# As in `python -m`, but with this process's import path, which may hold another copy of the package.
_MAIN = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as this; this.serve(sys.argv[1])"


class TrackerProcess:
    """Loads MLflow as soon as it is entered, and writes nothing before `start`."""

    def __init__(self, folder: RunFolder, say: Callable[[str], None]) -> None:
        self.link: str | None = None
        self._folder, self._say, self._closed = folder, say, False

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _MAIN, self._folder.store.address, *filter(None, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            start_new_session=True,  # after Ctrl-C it has yet to mark the runs as killed
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._process:
            self._process.kill()
            self._listener.join()

    def start(self) -> None:
        """Once the folder has its manifest."""
        self._send("start")

    def note_change(self, trial: Trial) -> None:
        self._send("change", trial.folder)

    def close(self, unfinished_status: str) -> None:
        self._send("close", unfinished_status)
        self._listener.join()
        if not self._closed:
            self._say(BEHIND)

    def _send(self, kind: str, value: str = "") -> None:
        assert self._process.stdin
        with suppress(OSError):  # no failure of the tracker may end a sweep
            self._process.stdin.write(_line(kind, value))

    def _listen(self) -> None:
        assert self._process.stdout
        for kind, value in map(json.loads, self._process.stdout):
            if kind == "closed":
                self._closed, self.link = True, value
                return
            self._say(value)


def serve(address: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm sends it to every process of a job
    collect_garbage_rarely()
    replies = os.dup(1)
    os.dup2(2, 1)  # what a library prints is no reply

    def reply(kind: str, value: str | None) -> None:
        with suppress(OSError):
            os.write(replies, _line(kind, value))

    store.load_mlflow(TIMEOUT_SECONDS)
    if not sys.stdin.readline():
        return
    folder = RunFolder(address)
    manifest = folder.manifest()
    assert manifest
    trials = {trial.folder: trial for trial in manifest.trials}
    tracker = Tracker(folder, manifest, lambda text: reply("say", text))
    for kind, value in map(json.loads, sys.stdin):
        if kind == "change":
            tracker.note_change(trials[value])
        else:
            tracker.close(value)
            reply("closed", tracker.link)


def _line(kind: str, value: str | None) -> bytes:
    return f"{json.dumps([kind, value])}\n".encode()
