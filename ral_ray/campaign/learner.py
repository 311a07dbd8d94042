"""Runs the learner for one step. It starts from the record, and keeps only what the agent learned."""

import hashlib
import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from ral_ray.campaign.record import FORMAT
from ral_ray.campaign.state import CampaignState
from ral_ray.classifiers.metrics import given_labels
from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.learner import ActiveLearner
from ral_ray.util.arrays import Rows, State, serialised
from ral_ray.util.files import write_atomically


class Learner:
    def __init__(self, state: CampaignState, file: Path) -> None:
        self._state, self._file = state, file
        settings = state.settings
        self._learner = ActiveLearner(state.pool, settings.method(), settings.seed)
        self._catch_up(self._restore())

    def ask(self, size: int) -> dict[int, list[str]]:
        """Texts by their number in the record, each with its suggested labels, the likeliest first."""
        state = self._state
        rows = self._learner.query(size, state.closed).rows
        if not len(state.labelled):
            return {int(number): [] for number in state.numbers[rows]}
        keys, model = list(state.label_names), self.model()
        return {
            int(number): given_labels(keys, chances, model.decide(chances))
            for number, chances in zip(
                state.numbers[rows], self._learner.trainer.probabilities(rows), strict=True
            )
        }

    def model(self) -> TrainedModel:
        return self._learner.trainer.model()

    def save(self) -> None:
        told = self._state.numbers[self._learner.labelled]
        own = {"format": np.array(FORMAT), "layout": self._layout(), "told": told}
        write_atomically(self._file, serialised(self._learner.state() | own))

    def _restore(self) -> Rows:
        """Returns the numbers of the texts that the learner has been told of."""
        saved = self._saved()
        if not saved:
            return np.empty(0, np.int64)
        self._learner.restore(saved)
        if not np.array_equal(saved["layout"], self._layout()):
            # Pending queries are kept by row and by label. Losing them costs the agent a few rewards.
            self._learner.strategy.forget_pending()
        return saved["told"]

    def _saved(self) -> State:
        """The agent can start again from its prior, so a lost or damaged file stops nothing."""
        try:
            saved = load(self._file.read_bytes())
        except (FileNotFoundError, SafetensorError):
            return {}
        same_parts = self._learner.state().keys() - {"f1"} <= saved.keys()
        return saved if same_parts and saved.get("format") == FORMAT else {}

    def _catch_up(self, told: Rows) -> None:
        rows, labels = self._state.labelled, self._state.labels
        known = np.isin(self._state.numbers[rows], told)
        self._learner.amend(rows[known], labels[known])
        if len(rows):
            self._learner.update(rows[~known], labels[~known])

    def _layout(self) -> Rows:
        content = self._state.numbers.tobytes() + json.dumps(list(self._state.label_names)).encode()
        return np.frombuffer(hashlib.sha256(content).digest(), np.int64)
