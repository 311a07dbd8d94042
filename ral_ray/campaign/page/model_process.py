"""The server's view of the model, which is fitted in another process so that no request waits for it."""

import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ral_ray.campaign.folder import CampaignFolder
from ral_ray.campaign.review import Doubt
from ral_ray.util.arrays import Labels, Rows

SECONDS_BEFORE_RESTART = 10


@dataclass(frozen=True)
class Likeliest:
    """The likeliest labels of some texts."""

    keys: list[str]
    texts: Rows
    columns: Rows  # texts x places, the likeliest first
    given: Labels  # likewise, whether the model gives the label

    def of(self, text: int) -> dict[str, bool]:
        for row in np.flatnonzero(self.texts == text):
            return {
                self.keys[at]: bool(given)
                for at, given in zip(self.columns[row], self.given[row], strict=True)
            }
        return {}


@dataclass(frozen=True)
class ModelView:
    """The latest that the model has to say. All of it may be a few answers behind the record."""

    queue: list[int] = field(default_factory=list)
    near: Likeliest | None = None  # of the queue and the labelled texts
    far: Likeliest | None = None  # of all other texts in play
    by_label: dict[str, list[int]] = field(default_factory=dict)  # each label's likeliest open texts
    most_used: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    status: dict[str, Any] | None = None
    prepared: tuple[int, int] = (0, 0)  # texts that are embedded, and that will be
    problem: str | None = None


class ModelProcess:
    """Starts the process again whenever it ends. Labelling goes on without it."""

    def __init__(self, folder: CampaignFolder) -> None:
        self.view = ModelView()
        self._command = [
            sys.executable,
            "-P",
            "-m",
            "ral_ray.campaign.page.fitting",
            str(folder.path.absolute()),
        ]
        self._command += ["track"] * folder.track
        self._stopped = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "ModelProcess":
        threading.Thread(target=self._listen, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()
        if self._process:
            self._process.kill()

    def _listen(self) -> None:
        while not self._stopped.is_set():
            # It ends when its standard input closes, so it does not outlive a server that was killed.
            with subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
                self._process = process
                assert process.stdout
                with suppress(EOFError, pickle.UnpicklingError):
                    while not self._stopped.is_set():
                        self.view = replace(self.view, **pickle.load(process.stdout))
            self.view = replace(
                self.view, problem=self.view.problem or "its process ended, and is started again"
            )
            self._stopped.wait(SECONDS_BEFORE_RESTART)
