"""Runs a sweep's unfinished trials until each has finished or cannot. A subclass does so on Ray."""

import contextlib
import math
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.console import Console

from ral_ray.corpus.corpus import Corpus
from ral_ray.errors import GpuError, UserError, describe_error, is_transient
from ral_ray.experiment.config import ResourcesConfig
from ral_ray.experiment.folder import ERROR, RunFolder
from ral_ray.experiment.progress import SweepProgress
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.trials import Trial
from ral_ray.experiment.usage import Slot
from ral_ray.util.executor import Executor
from ral_ray.util.log import captured
from ral_ray.util.process import limit_threads


@dataclass(frozen=True)
class Job:
    trial: Trial
    policy: bytes | None  # to start from
    until: float = math.inf  # labels after which it pauses


@dataclass(frozen=True)
class Step:
    """How far a trial has come. An `error` would happen again, so it ends the trial."""

    labels: int = 0
    done: bool = True
    error: str | None = None
    ends_run: bool = False


def run_job(
    job: Job,
    dataset: Dataset,
    folder: RunFolder,
    executor: Executor,
    slot: Slot | None = None,
    may_pass: Callable[[Exception], bool] = is_transient,
) -> Iterator[Step]:
    """A step for each round. It raises only the errors that may pass, and are worth a retry."""
    log, running, done = partial(folder.log, job.trial), None, False
    try:
        log(f"{time.strftime('%Y-%m-%d %H:%M:%S')} started{f' on {slot.node}' if slot else ''}\n")
        while not done:
            with captured(log):
                running = running or RecordedTrial(job.trial, dataset, folder, executor, job.policy, slot)
                running.step()
                if done := running.record.finished or running.record.labels_acquired >= job.until:
                    running.flush()
            yield Step(running.record.labels_acquired, done)
    except Exception as error:
        if may_pass(error):
            raise
        yield Step(error=describe_error(error), ends_run=isinstance(error, GpuError))


class Sweep:
    """In this process, one trial after another."""

    def __init__(
        self,
        trials: list[Trial],
        corpora: dict[str, Corpus],
        resources: ResourcesConfig,
        folder: RunFolder,
        console: Console,
        note_change: Callable[[Trial], None],
    ) -> None:
        self.trials, self.corpora, self.resources = trials, corpora, resources
        self.folder, self.console, self._note_change = folder, console, note_change
        self._given_up: set[str] = set()
        self._shown: set[str] = set()
        self._until: dict[str, int] = {}
        self.progress = SweepProgress(console, *self._standing())

    def run(self) -> None:
        if not (unfinished := self._unfinished()):
            return
        self.console.print(f"Running {len(unfinished)} of {len(self.trials)} trials")
        with self.prepared():
            self._run_unfinished()
        if not self._unfinished():
            self.folder.delete_snapshots()

    def advance(self, trials: list[Trial], until: dict[str, int]) -> None:
        """Within `prepared`, turns to these trials and runs each until it has that many labels."""
        self.trials, self._until = trials, until
        self.progress.expect(*self._standing())
        self._run_unfinished()

    def _run_unfinished(self) -> None:
        # Another pass takes the trials that waited for a policy, and those that ran out of retries
        # but had moved on: on pre-emptible machines a healthy trial can be killed any number of times.
        tried_at: dict[str, int] = {}
        while ready := self._ready(tried_at):
            self.run_jobs(
                [Job(trial, self._starting_policy(trial), self._pause_at(trial)) for trial in ready]
            )

    def _pause_at(self, trial: Trial) -> float:
        return self._until.get(trial.name, math.inf)

    def _standing(self) -> tuple[dict[str, int], dict[str, int]]:
        """The labels that each trial is to acquire, and those that it has."""
        sizes = {name: len(corpus.splits["pool"]) for name, corpus in self.corpora.items()}
        goals = {
            trial.name: trial.labels_wanted(sizes[trial.corpus]) * trial.method.episodes
            for trial in self.trials
        }
        done = {record.trial.name: record.labels_acquired for record in self.folder.records(self.trials)}
        return goals | self._until, done

    @contextlib.contextmanager
    def prepared(self) -> Iterator[None]:
        """There is no live progress bar, which would be in a debugger's way."""
        limit_threads(self.resources.cpus or 1)  # as on Ray, since the number changes the rounding
        self._datasets = {name: Dataset.of(corpus) for name, corpus in self.corpora.items()}
        yield

    def run_jobs(self, jobs: list[Job]) -> None:
        for job in jobs:
            try:
                for step in run_job(job, self._datasets[job.trial.corpus], self.folder, Executor()):
                    self.heard(job.trial, step)
            except Exception:
                self.failed(job.trial, traceback.format_exc())

    def heard(self, trial: Trial, step: Step) -> None:
        if step.error is None:
            self._note_change(trial)
            self.progress.update(trial.name, step.labels)
        else:
            self._given_up.add(trial.name)
            self.failed(trial, step.error)

    def failed(self, trial: Trial, details: str) -> None:
        """The last line of `details` is the reason. The lines before it are shown once per sweep."""
        *frames, reason = (details := details.strip()).splitlines()
        self.console.print(f"{trial.name} failed: {reason}")
        if frames and trial.name in self._given_up and details not in self._shown:
            self.console.print("\n".join(frames))
        self._shown.add(details)
        with contextlib.suppress(UserError, OSError):  # a full disk may be the very reason
            self.folder.store.write(f"{trial.folder}/{ERROR}", details.encode(errors="replace"))
            self.folder.log(trial, f"{details}\n")
        self._note_change(trial)

    def _unfinished(self) -> dict[str, int]:
        """The number of saved rounds of each."""
        records = self.folder.records(self.trials)
        return {
            record.trial.name: len(record.rounds)
            for record in records
            if not record.finished and record.labels_acquired < self._pause_at(record.trial)
        }

    def _ready(self, tried_at: dict[str, int]) -> list[Trial]:
        unfinished = self._unfinished()
        ready = [
            trial
            for trial in self.trials
            if unfinished.get(trial.name, -1) > tried_at.get(trial.name, -1)
            and trial.name not in self._given_up
            and not (trial.policy_source and trial.policy_source.name in unfinished)
        ]
        tried_at |= {trial.name: unfinished[trial.name] for trial in ready}
        return ready

    def _starting_policy(self, trial: Trial) -> bytes | None:
        if trial.policy_source:
            return self.folder.policy(trial.policy_source)
        path = getattr(trial.method.agent, "policy", None)
        return Path(path).read_bytes() if path else None
