"""Copies a run's records to MLflow in the background. If MLflow is away, it catches up later."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory

from mlflow.entities import Run, RunTag

from ral_ray.experiment.folder import Manifest, RunFolder
from ral_ray.experiment.trials import Trial
from ral_ray.tracking.client import configure_client, connect
from ral_ray.tracking.rows import round_metrics, trial_parameters

SECONDS_BETWEEN_COPIES = 5
ARTIFACTS = ("report.html", "curves.csv", "run.json")
SWEEP_TAG, TRIAL_TAG, ROUNDS_TAG = "ral_ray.sweep", "ral_ray.trial", "ral_ray.rounds"
STARTED_TAG = "ral_ray.started"
PARENT = "sweep"


@dataclass
class _Copy:
    run_id: str
    status: str
    rounds: int = 0
    started: str | None = None  # tells a trial whose folder was deleted from the one that replaced it


class Tracker:
    def __init__(self, folder: RunFolder, manifest: Manifest, say: Callable[[str], None]) -> None:
        configure_client(timeout_seconds=20)
        self._folder, self._manifest, self._say = folder, manifest, say
        self._changed: SimpleQueue[Trial] = SimpleQueue()
        self._behind = {trial.folder: trial for trial in manifest.trials}
        self._copies: dict[str, _Copy] = {}
        self._warned = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def note_change(self, trial: Trial) -> None:
        self._changed.put(trial)

    def close(self, unfinished_status: str) -> None:
        """Copies what is left, and the report. Trials that did not finish get the status given."""
        self._closing.set()
        self._thread.join()
        self._behind = {trial.folder: trial for trial in self._manifest.trials}
        if not self._attempt(lambda: self._finish(unfinished_status)):
            self._say("MLflow is behind the run's files. Run the same command again to bring it up to date.")

    def _follow(self) -> None:
        while True:
            self._attempt(self._catch_up)
            if self._closing.wait(SECONDS_BETWEEN_COPIES):
                return

    def _attempt(self, work: Callable[[], None]) -> bool:
        try:
            if not self._copies:
                self._connect()
            work()
        except Exception as error:  # no failure of MLflow, its database or its server may end a sweep
            self._copies = {}  # a request may have gone through without an answer, so ask again what is there
            if not self._warned:
                reason = " ".join(str(error).split())[:200]
                self._say(f"MLflow is not available, and will catch up when it is: {reason}")
            self._warned = True
            return False
        return True

    def _connect(self) -> None:
        self._client, self._experiment = connect()
        for run in reversed(self._existing_runs()):  # they come latest first, and the latest counts
            tags = run.data.tags
            rounds, started = int(tags.get(ROUNDS_TAG, 0)), tags.get(STARTED_TAG)
            self._copies[tags[TRIAL_TAG]] = _Copy(run.info.run_id, run.info.status, rounds, started)
        if PARENT not in self._copies:
            self._create(PARENT, self._manifest.name, {"ral_ray.output": self._folder.store.address})

    def _existing_runs(self) -> list[Run]:
        condition = f"tags.`{SWEEP_TAG}` = '{self._manifest.id}'"
        runs = list(page := self._client.search_runs([self._experiment], condition))
        while page.token:
            runs += (page := self._client.search_runs([self._experiment], condition, page_token=page.token))
        return runs

    def _create(self, key: str, name: str, tags: dict[str, str], started: float | None = None) -> None:
        tags = {SWEEP_TAG: self._manifest.id, TRIAL_TAG: key, **tags}
        run = self._client.create_run(self._experiment, int(started * 1000) if started else None, tags, name)
        self._copies[key] = _Copy(run.info.run_id, run.info.status)

    def _catch_up(self) -> None:
        while not self._changed.empty():
            trial = self._changed.get()
            self._behind[trial.folder] = trial
        for trial in list(self._behind.values()):
            self._copy(trial)
            del self._behind[trial.folder]

    def _copy(self, trial: Trial) -> None:
        record = self._folder.record(trial)
        if not record.rounds:
            return
        started = str(record.rounds[0].finished_at)
        if trial.folder not in self._copies or self._copies[trial.folder].started not in (None, started):
            self._create_child(trial, record.rounds[0].finished_at)
        copy = self._copies[trial.folder]
        if fresh := record.rounds[copy.rounds :]:
            metrics = [metric for played in fresh for metric in round_metrics(played)]
            self._client.log_batch(copy.run_id, metrics, [] if copy.rounds else trial_parameters(trial))
            tags = [RunTag(ROUNDS_TAG, str(len(record.rounds))), RunTag(STARTED_TAG, started)]
            self._client.log_batch(copy.run_id, tags=tags)
            copy.rounds, copy.started = len(record.rounds), started
        if record.finished:
            self._set_status(copy, "FINISHED", int(record.rounds[-1].finished_at * 1000))
        elif fresh:
            self._set_status(copy, "RUNNING")

    def _create_child(self, trial: Trial, started: float) -> None:
        self._create(trial.folder, trial.name, {"mlflow.parentRunId": self._copies[PARENT].run_id}, started)

    def _set_status(self, copy: _Copy, status: str, milliseconds: int | None = None) -> None:
        if copy.status != status:
            self._client.set_terminated(copy.run_id, status, milliseconds)
            copy.status = status

    def _finish(self, unfinished_status: str) -> None:
        self._catch_up()
        unfinished = [
            record.trial for record in self._folder.records(self._manifest.trials) if not record.finished
        ]
        for trial in unfinished:
            if trial.folder not in self._copies and unfinished_status == "FAILED":
                self._create_child(trial, 0)
            if trial.folder in self._copies:
                self._set_status(self._copies[trial.folder], unfinished_status)
        parent = self._copies[PARENT]
        with TemporaryDirectory() as files:
            for name in ARTIFACTS:
                if content := self._folder.store.read(name):
                    Path(files, name).write_bytes(content)
            self._client.log_artifacts(parent.run_id, files)
        self._set_status(parent, unfinished_status if unfinished else "FINISHED")
