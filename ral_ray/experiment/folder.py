"""The layout of a run's output, and the order of writes that keeps it whole through any crash."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load

from ral_ray.config.trial import as_in_version_1
from ral_ray.corpus.summary import CorpusSummary
from ral_ray.errors import UserError
from ral_ray.experiment.rounds import FORMAT, TrialRecord
from ral_ray.experiment.store import Store
from ral_ray.experiment.trials import Trial
from ral_ray.util.arrays import Labels, State, part, prefixed, serialised
from ral_ray.util.files import PARTIAL_SUFFIX

MANIFEST = "run.json"
POLICY, PREDICTIONS = "policy.safetensors", "test-predictions.safetensors"
LOG, ERROR = "log.txt", "error.txt"
SNAPSHOTS = "trials/fit-"  # how the names of fits begin that any trial may go on from
MAX_LOG_BYTES = 2**20


class Manifest(BaseModel):
    format: int = FORMAT
    begun_in: int = FORMAT  # the format of its first trials, whose defaults it keeps
    id: str
    name: str
    config: dict[str, Any]
    versions: dict[str, str]
    corpora: dict[str, CorpusSummary]
    trials: list[Trial]  # of this config, and those of earlier ones that have results


@dataclass(frozen=True)
class Checkpoint:
    learner: State
    trainer: State


class RunFolder:
    def __init__(self, address: str) -> None:
        self.store = Store(address)

    def manifest(self) -> Manifest | None:
        if (content := self.store.read(MANIFEST)) is None:
            return None
        try:
            stored = json.loads(content)
            if stored["format"] > FORMAT:
                raise UserError(f"{self.store.address} was written by a newer ral-ray")
            return Manifest.model_validate(_from_version_1(stored) if stored["format"] == 1 else stored)
        except (ValueError, KeyError, TypeError):
            raise UserError(
                f"{self.store.address}/{MANIFEST} is damaged, or was not written by ral-ray"
            ) from None

    def write_manifest(self, manifest: Manifest) -> None:
        self.store.write(MANIFEST, manifest.model_dump_json(indent=1).encode())

    def record(self, trial: Trial) -> TrialRecord:
        content = self.store.read(f"{trial.folder}/trial.json")
        return TrialRecord.model_validate(json.loads(content or "{}") | {"trial": trial, "format": FORMAT})

    def records(self, trials: list[Trial]) -> Iterator[TrialRecord]:
        return map(self.record, trials)

    def resume(self, trial: Trial) -> tuple[TrialRecord, Checkpoint | None]:
        record = self.record(trial)
        return record, self.checkpoint(record) if record.rounds and not record.finished else None

    def checkpoint(self, record: TrialRecord) -> Checkpoint:
        name = f"{record.trial.folder}/{_checkpoint_name(record)}"
        if (content := self.store.read(name)) is None:
            raise UserError(f"{name} is missing; delete that trial's folder to start the trial again")
        state = load(content)
        return Checkpoint(part("loop", state), part("trainer", state))

    def commit(self, record: TrialRecord, learner: State, trainer: State, results: dict[str, State]) -> None:
        """A round counts once `trial.json` names it, so that file is written last and pruning follows it."""
        folder, checkpoint = record.trial.folder, _checkpoint_name(record)
        self.store.write(
            f"{folder}/{checkpoint}", serialised(prefixed("loop", learner) | prefixed("trainer", trainer))
        )
        for name, arrays in results.items():
            self.store.write(f"{folder}/{name}", serialised(arrays))
        self.store.write(f"{folder}/trial.json", record.model_dump_json().encode())
        for name in self.store.names(folder):
            outdated = name.startswith("checkpoint-") and name != checkpoint
            if outdated or name.endswith(PARTIAL_SUFFIX) or name == ERROR:
                self.store.delete(f"{folder}/{name}")

    def delete_snapshots(self) -> None:
        folder, _, start = SNAPSHOTS.partition("/")
        for name in self.store.names(folder):
            if start in name:
                self.store.delete(f"{folder}/{name}")

    def policy(self, trial: Trial) -> bytes | None:
        return self.store.read(f"{trial.folder}/{POLICY}")

    def test_predictions(self, trial: Trial) -> tuple[Labels, Labels] | None:
        """A finished trial's last predictions and the gold labels, each test texts x labels."""
        if (content := self.store.read(f"{trial.folder}/{PREDICTIONS}")) is None:
            return None
        arrays = load(content)
        shape = arrays["shape"]
        predicted, gold = (np.unpackbits(arrays[key], count=shape.prod()) for key in ("predicted", "gold"))
        return predicted.reshape(shape).astype(bool), gold.reshape(shape).astype(bool)

    def error(self, trial: Trial) -> str | None:
        """Why an unfinished trial last failed. The last line is the reason."""
        content = self.store.read(f"{trial.folder}/{ERROR}")
        return None if content is None else content.decode(errors="replace")

    def log(self, trial: Trial, text: str) -> None:
        name = f"{trial.folder}/{LOG}"
        self.store.write(
            name, ((self.store.read(name) or b"") + text.encode(errors="replace"))[-MAX_LOG_BYTES:]
        )

    def set_aside(self, trial: Trial, under: str) -> None:
        """The trial will start anew. Its record goes first, so that a crash leaves no half of it in use."""
        names = sorted(self.store.names(trial.folder), key=lambda name: name != "trial.json")
        for name in names:
            self.store.write(
                f"{under}/{trial.folder}/{name}", self.store.read(f"{trial.folder}/{name}") or b""
            )
        for name in names:
            self.store.delete(f"{trial.folder}/{name}")


def _from_version_1(manifest: dict[str, Any]) -> dict[str, Any]:
    for settings in (manifest["config"], *(trial["method"] for trial in manifest["trials"])):
        settings |= as_in_version_1(settings)
    return manifest | {"format": FORMAT, "begun_in": 1}


def _checkpoint_name(record: TrialRecord) -> str:
    return f"checkpoint-{len(record.rounds)}.safetensors"
