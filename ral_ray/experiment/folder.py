"""The layout of a run's output, and the order of writes that keeps it whole through any crash."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from safetensors.numpy import load

from ral_ray.corpus.summary import CorpusSummary
from ral_ray.errors import UserError
from ral_ray.experiment.rounds import FORMAT, TrialRecord
from ral_ray.experiment.store import Store
from ral_ray.experiment.trials import Trial
from ral_ray.util.arrays import State, part, prefixed, serialised
from ral_ray.util.files import PARTIAL_SUFFIX

MANIFEST = "run.json"
POLICY = "policy.safetensors"


class Manifest(BaseModel):
    format: int = FORMAT
    id: str
    name: str
    config: dict[str, Any]
    versions: dict[str, str]
    corpora: dict[str, CorpusSummary]
    trials: list[Trial]  # of this config, and those of earlier ones that have results


@dataclass(frozen=True)
class Checkpoint:
    loop: State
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
            return Manifest.model_validate(stored)
        except (ValueError, KeyError, TypeError):
            raise UserError(
                f"{self.store.address}/{MANIFEST} is damaged, or was not written by ral-ray"
            ) from None

    def write_manifest(self, manifest: Manifest) -> None:
        self.store.write(MANIFEST, manifest.model_dump_json(indent=1).encode())

    def record(self, trial: Trial) -> TrialRecord:
        content = self.store.read(f"{trial.folder}/trial.json")
        return TrialRecord(trial=trial) if content is None else TrialRecord.model_validate_json(content)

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

    def commit(self, record: TrialRecord, loop: State, trainer: State, policy: State | None) -> None:
        """A round counts once `trial.json` names it, so that file is written last and pruning follows it."""
        folder, checkpoint = record.trial.folder, _checkpoint_name(record)
        self.store.write(
            f"{folder}/{checkpoint}", serialised(prefixed("loop", loop) | prefixed("trainer", trainer))
        )
        if policy:
            self.store.write(f"{folder}/{POLICY}", serialised(policy))
        self.store.write(f"{folder}/trial.json", record.model_dump_json().encode())
        for name in self.store.names(folder):
            outdated = name.startswith("checkpoint-") and name != checkpoint
            if outdated or name.endswith(PARTIAL_SUFFIX) or (record.finished and name == "error.txt"):
                self.store.delete(f"{folder}/{name}")

    def policy(self, trial: Trial) -> bytes | None:
        return self.store.read(f"{trial.folder}/{POLICY}")


def _checkpoint_name(record: TrialRecord) -> str:
    return f"checkpoint-{len(record.rounds)}.safetensors"
