"""Keeps MLflow runs equal to what a sweep or a campaign has stored. Sending twice adds nothing."""

import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from ral_ray.config.section import flatten
from ral_ray.corpus.summary import CorpusSummary
from ral_ray.tracking import store

if TYPE_CHECKING:
    from mlflow.entities import Run

ROOT = "sweep"  # the key of the run that stands for the whole; a campaign has no other
KEY_TAG, OUTPUT_TAG, PARENT_TAG = "ral_ray.trial", "ral_ray.output", "mlflow.parentRunId"
ROUNDS_TAG, STARTED_TAG = "ral_ray.rounds", "ral_ray.started"

Point = tuple[int, Mapping[str, float], float]  # labelled texts, metrics, seconds since the epoch


@dataclass(frozen=True)
class Series:
    """What one MLflow run should hold."""

    name: str
    status: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    rounds: Sequence[Sequence[Point]] = ()  # only ever grows
    tags: Mapping[str, str | None] = field(default_factory=dict)  # None removes one
    started: float | None = None  # tells a trial that was run again from the one that it replaces
    corpus: CorpusSummary | None = None


@dataclass
class _Copy:
    run_id: str
    status: str
    tags: dict[str, str]
    parameters: set[str]
    has_input: bool

    @classmethod
    def of(cls, run: "Run") -> "_Copy":
        has_input = bool(run.inputs and run.inputs.dataset_inputs)
        return cls(run.info.run_id, run.info.status, dict(run.data.tags), set(run.data.params), has_input)


class Mirror:
    """The runs of the sweep or campaign at `address`, by key.

    After an error, make a new one: a request may have gone through without an answer.
    """

    def __init__(self, kind: str, identity: str, address: str, name: str, timeout_seconds: int) -> None:
        self.client, self.experiment = store.connect(timeout_seconds)
        self._owner = {f"ral_ray.{kind}": identity}
        copies = [_Copy.of(run) for run in self._search(f"tags.`ral_ray.{kind}` = '{identity}'")]
        root = _own_root([copy for copy in copies if PARENT_TAG not in copy.tags], address)
        self._copies = {ROOT: root or self._create(name, {OUTPUT_TAG: address})}
        self._set_tags(self._copies[ROOT], {OUTPUT_TAG: address})
        for copy in copies:  # they come latest first, and the latest counts
            if copy.tags.get(PARENT_TAG) == self.root_id:
                if copy.tags[KEY_TAG] in self._copies:
                    self.client.delete_run(copy.run_id)
                self._copies.setdefault(copy.tags[KEY_TAG], copy)

    @property
    def root_id(self) -> str:
        return self._copies[ROOT].run_id

    def update(self, key: str, series: Series) -> None:
        from mlflow.entities import Metric, Param

        started = None if series.started is None else str(series.started)
        if key in self._copies and self._copies[key].tags.get(STARTED_TAG, started) != started:
            self.remove([key])
        if key not in self._copies:
            tags = {KEY_TAG: key, PARENT_TAG: self.root_id}
            self._copies[key] = self._create(series.name, tags, series.started)
        copy = self._copies[key]
        # Each point carries its own time, by which MLflow recognises one that is sent twice.
        metrics = [
            Metric(_name(metric), float(value), int(time * 1000), labelled)
            for points in series.rounds[int(copy.tags.get(ROUNDS_TAG, 0)) :]
            for labelled, values, time in points
            for metric, value in values.items()
        ]
        parameters = {_name(name): str(value) for name, value in series.parameters.items()}
        missing = [Param(name, value) for name, value in parameters.items() if name not in copy.parameters]
        if metrics or missing:
            self.client.log_batch(copy.run_id, metrics, missing)
            copy.parameters |= set(parameters)
        if series.corpus and not copy.has_input:
            self._log_input(copy, series.corpus)
        rounds = str(len(series.rounds)) if series.rounds else None
        self._set_tags(copy, {**series.tags, ROUNDS_TAG: rounds, STARTED_TAG: started})
        if copy.status != series.status:
            times = [time for points in series.rounds for _, _, time in points]
            self.client.set_terminated(copy.run_id, series.status, int(max(times) * 1000) if times else None)
            copy.status = series.status

    def remove(self, keys: Iterable[str]) -> None:
        """MLflow keeps them among its deleted runs, from where they can be restored."""
        for key in set(keys) & set(self._copies):
            self.client.delete_run(self._copies.pop(key).run_id)

    def keep_only(self, keys: Iterable[str]) -> None:
        self.remove(set(self._copies) - {ROOT, *keys})

    def _search(self, condition: str) -> list["Run"]:
        runs = list(page := self.client.search_runs([self.experiment], condition))
        while page.token:
            runs += (page := self.client.search_runs([self.experiment], condition, page_token=page.token))
        return runs

    def _create(self, name: str, tags: dict[str, str], started: float | None = None) -> _Copy:
        milliseconds = int(started * 1000) if started else None
        return _Copy.of(self.client.create_run(self.experiment, milliseconds, self._owner | tags, name))

    def _set_tags(self, copy: _Copy, tags: Mapping[str, str | None]) -> None:
        from mlflow.entities import RunTag

        changed = {_name(key): value for key, value in tags.items() if copy.tags.get(_name(key)) != value}
        if added := {key: value for key, value in changed.items() if value is not None}:
            self.client.log_batch(copy.run_id, tags=[RunTag(key, value) for key, value in added.items()])
            copy.tags |= added
        for key in changed.keys() - added.keys():
            self.client.delete_tag(copy.run_id, key)
            del copy.tags[key]

    def _log_input(self, copy: _Copy, corpus: CorpusSummary) -> None:
        from mlflow.entities import Dataset, DatasetInput, InputTag

        profile = {"num_rows": sum(corpus.texts.values()), **corpus.texts, "labels": len(corpus.label_counts)}
        source, digest = json.dumps({"tags": {"fingerprint": corpus.fingerprint}}), corpus.fingerprint[:8]
        dataset = Dataset(corpus.name, digest, "code", source, profile=json.dumps(profile))
        self.client.log_inputs(
            copy.run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "pool")])]
        )
        copy.has_input = True


def copy_progress(campaign_id: str, folder: Path, settings: BaseModel, progress: Sequence[Point]) -> None:
    """A campaign is one run. If MLflow is away, a later command catches up."""
    folder = folder.resolve()
    series = Series(folder.name, "FINISHED", flatten(settings.model_dump()), [[point] for point in progress])
    try:
        Mirror("campaign", campaign_id, str(folder), folder.name, timeout_seconds=3).update(ROOT, series)
    except Exception as error:  # no failure of MLflow, its database or its server may stop the labelling
        logging.getLogger("ral_ray").warning(unavailable(error))


def unavailable(error: Exception) -> str:
    return f"MLflow is not available, and will catch up when it is: {' '.join(str(error).split())[:200]}"


def _own_root(roots: list[_Copy], address: str) -> _Copy | None:
    """A folder that was moved keeps its runs. A copy has the same id, and gets runs of its own."""
    places = [(root, root.tags.get(OUTPUT_TAG)) for root in roots]
    here = [root for root, place in places if place == address]
    left = [root for root, place in places if not place or ("://" not in place and not Path(place).exists())]
    return next(iter(here + left), None)


def _name(key: str) -> str:
    """What MLflow accepts as the name of a metric, parameter or tag: a short, plain, relative path."""
    parts = re.sub(r"[^\w./-]", "_", key).split("/")
    return "/".join(part if part.strip(".") else "_" for part in parts).replace("..", "_")[:250]
