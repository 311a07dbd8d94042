"""Runs the loop for one step. It starts from the record each time, and keeps only what the agent learned."""

import hashlib
import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from ral_ray.campaign.record import FORMAT
from ral_ray.campaign.state import CampaignState
from ral_ray.classifiers.metrics import given_labels
from ral_ray.experiment.trials import Trial
from ral_ray.learner import Loop
from ral_ray.strategies.team import hire_team
from ral_ray.util.arrays import Rows, State, serialised
from ral_ray.util.executor import Workers
from ral_ray.util.files import write_atomically

ORDERS = "policy/orders/"


class Learner:
    def __init__(self, state: CampaignState, file: Path) -> None:
        self._state, self._file = state, file
        settings = state.settings
        trial = Trial(
            dataset="campaign",
            strategy="ral-plus",
            update_size=None,
            seed=settings.seed,
            method=settings.method(),
        )
        self.trainer, policy, _ = hire_team(trial, state.pool, Workers())
        self._loop = Loop(trial, len(state.numbers), len(state.label_names), self.trainer, policy)
        self._catch_up(self._restore())

    def ask(self, size: int) -> dict[int, list[str]]:
        """Texts by their number in the record, each with its suggested labels, the likeliest first."""
        state = self._state
        rows = self._loop.ask(size, state.closed).rows
        if not len(state.labelled):
            return {int(number): [] for number in state.numbers[rows]}
        keys, thresholds = list(state.label_names), self.trainer.thresholds
        return {
            int(number): given_labels(keys, chances, thresholds)
            for number, chances in zip(state.numbers[rows], self.trainer.probabilities(rows), strict=True)
        }

    def save(self) -> None:
        told = self._state.numbers[self._loop.labelled]
        own = {"format": np.array(FORMAT), "layout": self._layout(), "told": told}
        write_atomically(self._file, serialised(self._loop.state() | own))

    def _restore(self) -> Rows:
        """Returns the numbers of the texts that the loop has been told of."""
        saved = self._saved()
        if not saved:
            return np.empty(0, np.int64)
        if not np.array_equal(saved["layout"], self._layout()):
            # Open orders are kept by row and by label. Losing them costs the agent a few rewards.
            saved |= {key: value for key, value in self._loop.state().items() if key.startswith(ORDERS)}
        self._loop.restore(saved)
        return saved["told"]

    def _saved(self) -> State:
        """The agent can start again from its prior, so a lost or damaged file stops nothing."""
        try:
            saved = load(self._file.read_bytes())
        except (FileNotFoundError, SafetensorError):
            return {}
        same_parts = self._loop.state().keys() <= saved.keys()
        return saved if same_parts and saved.get("format") == FORMAT else {}

    def _catch_up(self, told: Rows) -> None:
        rows, labels = self._state.labelled, self._state.labels
        known = np.isin(self._state.numbers[rows], told)
        self._loop.amend(rows[known], labels[known])
        if len(rows):
            self._loop.tell(rows[~known], labels[~known])

    def _layout(self) -> Rows:
        content = self._state.numbers.tobytes() + json.dumps(list(self._state.label_names)).encode()
        return np.frombuffer(hashlib.sha256(content).digest(), np.int64)
