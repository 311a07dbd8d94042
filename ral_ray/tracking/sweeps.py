"""Copies a run's records to MLflow in the background. If MLflow is away, it catches up later."""

import hashlib
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ral_ray.experiment.folder import Manifest, RunFolder
from ral_ray.experiment.rounds import Round, TrialRecord
from ral_ray.experiment.trials import Trial
from ral_ray.tracking import store
from ral_ray.tracking.mirror import ROOT, Mirror, Point, Series, unavailable

SECONDS_BETWEEN_COPIES, TIMEOUT_SECONDS = 5, 20
ARTIFACTS = ("report.html", "curves.csv", "run.json")
SCORES = {
    "macro_f1",
    "micro_f1",
    "accuracy",
    "validation_macro_f1",
    "validation_loss",
    "threshold",
    "classes_covered",
}
PHASES = ("select", "train", "evaluate", "checkpoint")
BEHIND = "MLflow is behind the run's files. Run the same command again to bring it up to date."
ERROR_TAG = "ral_ray.error"
_LONGEST_TAG = 5000  # on any MLflow server


class Tracker:
    """After `close`, `link` is a line for the user with the address of the curves, if MLflow has them."""

    def __init__(self, folder: RunFolder, manifest: Manifest, say: Callable[[str], None]) -> None:
        store.load_mlflow(TIMEOUT_SECONDS)  # here, since imports in two threads can trip each other up
        self.link: str | None = None
        self._folder, self._manifest, self._say = folder, manifest, say
        self._changed: SimpleQueue[Trial] = SimpleQueue()
        self._behind = {trial.folder: trial for trial in manifest.trials}
        self._mirror: Mirror | None = None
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
        if not self._attempt(lambda mirror: self._finish(mirror, unfinished_status)):
            self._say(BEHIND)

    def _follow(self) -> None:
        while True:
            self._attempt(self._catch_up)
            if self._closing.wait(SECONDS_BETWEEN_COPIES):
                return

    def _attempt(self, work: Callable[[Mirror], None]) -> bool:
        try:
            self._mirror = self._mirror or self._connect()
            work(self._mirror)
        except Exception as error:  # no failure of MLflow, its database or its server may end a sweep
            if not self._warned:
                self._say(unavailable(error))
            self._mirror, self._warned = None, True
            return False
        return True

    def _connect(self) -> Mirror:
        manifest = self._manifest
        mirror = Mirror("sweep", manifest.id, self._folder.store.address, manifest.name, TIMEOUT_SECONDS)
        mirror.keep_only(trial.folder for trial in manifest.trials)
        store.save_views(mirror.client, mirror.experiment, self._views(mirror))
        return mirror

    def _views(self, mirror: Mirror) -> list[store.View]:
        """One for each dataset, since a mean over datasets would say little."""
        views: dict[str, store.View] = {}
        for trial in self._manifest.trials:
            if not trial.is_ceiling:
                view = store.View(_view(mirror, trial), f"{self._manifest.name}: {trial.corpus}", [])
                views.setdefault(view.key, view).curves.append(_curve(trial))
        return list(views.values())

    def _catch_up(self, mirror: Mirror) -> None:
        while not self._changed.empty():
            trial = self._changed.get()
            self._behind[trial.folder] = trial
        for trial in list(self._behind.values()):
            if (record := self._folder.record(trial)).rounds:
                self._copy(mirror, record, "RUNNING")
            del self._behind[trial.folder]

    def _copy(self, mirror: Mirror, record: TrialRecord, unfinished_status: str) -> None:
        trial, corpus = record.trial, self._manifest.corpora[record.trial.corpus]
        failed = not record.finished and unfinished_status == "FAILED"
        error = self._folder.error(trial) if failed else None
        series = Series(
            name=trial.name,
            status="FINISHED" if record.finished else unfinished_status,
            parameters=_parameters(trial),
            rounds=_points(record, trial.labels_wanted(corpus.texts["pool"])),
            tags={
                store.VIEW_TAG: None if trial.is_ceiling else _view(mirror, trial),
                store.CURVE_TAG: _curve(trial),
                "device": _listed(played.device for played in record.rounds),
                "node": _listed(played.node for played in record.rounds),
                ERROR_TAG: error[-_LONGEST_TAG:] if error else None,
                **{f"origin.{key}": revision for key, revision in trial.origin.items()},
            },
            started=record.rounds[0].finished_at if record.rounds else None,
            corpus=corpus,
        )
        mirror.update(trial.folder, series)

    def _finish(self, mirror: Mirror, unfinished_status: str) -> None:
        status = "FINISHED"
        for record in self._folder.records(self._manifest.trials):
            if record.rounds or unfinished_status == "FAILED":
                self._copy(mirror, record, unfinished_status)
            else:
                mirror.remove([record.trial.folder])
            status = status if record.finished else unfinished_status
        with TemporaryDirectory() as files:
            for name in ARTIFACTS:
                if content := self._folder.store.read(name):
                    Path(files, name).write_bytes(content)
            mirror.client.log_artifacts(mirror.root_id, files)
        mirror.update(ROOT, Series(self._manifest.name, status))
        address = store.link(mirror.experiment, next((view.key for view in self._views(mirror)), None))
        self.link = f"MLflow: {address}" if store.server() else f"MLflow, after `ral-ray ui`: {address}"


def _view(mirror: Mirror, trial: Trial) -> str:
    return hashlib.sha256(f"{mirror.root_id}/{trial.corpus}".encode()).hexdigest()[:10]


def _curve(trial: Trial) -> str:
    size = f" ({trial.update_size})" if trial.update_size else ""
    return f"{trial.strategy}{size} {trial.cell_name}".strip()


def _listed(names: Iterable[str]) -> str | None:
    return ", ".join(sorted(set(names) - {""})) or None


def _parameters(trial: Trial) -> dict[str, Any]:
    identity: dict[str, Any] = {"dataset": trial.dataset, "strategy": trial.strategy, "seed": trial.seed}
    identity |= {"update_size": trial.update_size or "agent", "base_strategy": trial.method.strategy}
    return trial.pinned_method.in_effect() | trial.cell | identity


def _points(record: TrialRecord, final_size: int) -> list[list[Point]]:
    """Each round's metrics. Its scores are interpolated to the label counts that all seeds share.

    MLflow averages runs step by step. An agent trains at other counts in each seed, so its mean would
    jump from one seed's curve to another's.
    """
    trial = record.trial
    rounds: list[list[Point]] = []
    for before, played in zip([None, *record.rounds], record.rounds, strict=False):
        if before is None or before.episode != played.episode:
            scores = {played.labels: _scores(played)}
            grid = [*range(played.labels, final_size, trial.round_size), final_size]
        else:
            counts = [count for count in grid if before.labels < count <= played.labels]
            scores = {count: _scores_at(count, before, played) for count in counts}
        # The number of labels starts over with each episode, so later ones need names of their own.
        prefix = f"episode{played.episode}/" if played.episode else ""
        rounds.append(
            [
                (labels, {prefix + name: value for name, value in values.items()}, played.finished_at)
                for labels, values in [*scores.items(), (played.labels, _diagnostics(played))]
            ]
        )
    return rounds


def _scores(played: Round) -> dict[str, float]:
    return played.model_dump(include=SCORES, exclude_none=True)


def _scores_at(labels: int, before: Round, after: Round) -> dict[str, float]:
    earlier, counts = _scores(before), [before.labels, after.labels]
    return {
        name: float(np.interp(labels, counts, [earlier.get(name, value), value]))
        for name, value in _scores(after).items()
    }


def _diagnostics(played: Round) -> dict[str, float]:
    values: dict[str, float] = {"optimiser_steps": played.optimiser_steps}
    values |= {"added": len(played.ids), "new_annotations": sum(played.new)}
    values |= {f"seconds/{phase}": getattr(played, f"{phase}_seconds") for phase in PHASES}
    values |= {f"seconds/ranker/{name}": timing.seconds for name, timing in played.rankers.items()}
    values |= {f"agent/{name}": value for name, value in played.agent.items()}
    if played.seen:
        values |= {"agent/seen": played.seen, "agent/acceptance_rate": len(played.ids) / played.seen}
    return values
