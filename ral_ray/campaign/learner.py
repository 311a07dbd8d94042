"""Keeps an active learner up with the record. Between commands, only what its agent has learned is saved."""

import hashlib
import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from ral_ray.campaign.estimate import aimed
from ral_ray.campaign.state import CampaignState
from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.learner import ActiveLearner
from ral_ray.util.arrays import Floats, Rows, State, serialised
from ral_ray.util.files import write_atomically

FORMAT = 1


class Learner:
    """Needs a state with a labelled text."""

    def __init__(self, state: CampaignState, file: Path) -> None:
        self.state, self._file = state, file
        self._learner = ActiveLearner(state.pool, state.settings.method(), state.settings.seed)
        self._refit(self._restore())

    def follow(self, state: CampaignState) -> "Learner":
        """This learner, if the pool is the same: a refit then reuses most of the last one's work."""
        if state.pool is not self.state.pool:
            self.save()
            return Learner(state, self._file)
        before, self.state = self.state, state
        if not all(
            np.array_equal(getattr(before, it), getattr(state, it)) for it in ("labelled", "labels", "known")
        ):
            self._refit(before.numbers[before.labelled])
        return self

    def query(self, count: int) -> Rows:
        if len(self.state.closed) == len(self.state.numbers):
            return np.empty(0, np.int64)
        return self._learner.query(count, self.state.closed).rows

    def probabilities(self, rows: Rows) -> Floats:
        return self._learner.trainer.probabilities(rows)

    def model(self) -> TrainedModel:
        return aimed(self._learner.trainer.model(), self.state)

    def save(self) -> None:
        told = self.state.numbers[self._learner.labelled]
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

    def _refit(self, told: Rows) -> None:
        rows, labels, known = self.state.labelled, self.state.labels, self.state.known
        # The fit's rows must keep the state's order, so all from the first new one on count as new.
        old = int(np.append(np.isin(self.state.numbers[rows], told), False).argmin())
        self._learner.amend(rows[:old], labels[:old], known[:old])
        self._learner.update(rows[old:], labels[old:], known[old:])

    def _layout(self) -> Rows:
        content = self.state.numbers.tobytes() + json.dumps(list(self.state.label_names)).encode()
        return np.frombuffer(hashlib.sha256(content).digest(), np.int64)
