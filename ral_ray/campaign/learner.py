"""Keeps an active learner up with the record. The record is all its state, so it saves nothing."""

import numpy as np

from ral_ray.campaign.estimate import aimed
from ral_ray.campaign.state import CampaignState
from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.learner import ActiveLearner
from ral_ray.util.arrays import Floats, Rows


class Learner:
    """It has a model, and so probabilities, once a text is labelled."""

    def __init__(self, state: CampaignState) -> None:
        self.state = state
        self._learner = ActiveLearner(state.pool, state.settings.method(), state.settings.seed)
        self._refit()

    def follow(self, state: CampaignState) -> "Learner":
        """This learner, if the pool is the same: a refit then reuses most of the last one's work."""
        if state.pool is not self.state.pool:
            return Learner(state)
        before, self.state = self.state, state
        if not all(
            np.array_equal(getattr(before, it), getattr(state, it)) for it in ("labelled", "labels", "known")
        ):
            self._refit()
        return self

    def query(self, count: int) -> Rows:
        if len(self.state.closed) == len(self.state.numbers):
            return np.empty(0, np.int64)
        return self._learner.query(count, self.state.closed).rows

    def probabilities(self, rows: Rows) -> Floats:
        return self._learner.trainer.probabilities(rows)

    def model(self) -> TrainedModel:
        return aimed(self._learner.trainer.model(), self.state)

    def _refit(self) -> None:
        rows, labels = self.state.labelled, self.state.labels
        self._learner.amend(rows[:0], labels[:0])
        if len(rows):
            self._learner.update(rows, labels, self.state.known)
