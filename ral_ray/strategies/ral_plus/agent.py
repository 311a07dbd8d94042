"""The agent of `ral-plus`: a contextual bandit that accepts a text only if it is worth its price.

Skipping is worth 0. Accepting is worth the logarithm of the expected gain, less the price. The next text on
offer is the same after either action, so the future cancels out and the discount is 0.
"""

from dataclasses import asdict, dataclass, fields
from functools import cached_property

import numpy as np
import torch
from scipy.special import ndtri
from torch.nn import functional

from ral_ray.classifiers.kernel.text_space import TextSpace
from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.features.hardware import one_thread
from ral_ray.features.pool import TextPool
from ral_ray.features.texts import Texts
from ral_ray.rankers.base import Question
from ral_ray.rankers.variance import weighted_shortlist
from ral_ray.strategies.q_network import QNetwork
from ral_ray.strategies.ral_plus.settings import BanditSettings
from ral_ray.util.arrays import Floats, Labels, Rows, State, part, prefixed


@dataclass(frozen=True)
class PendingQueries:
    """Accepted texts that wait for their labels, with what their rewards will need."""

    rows: Rows
    states: Floats
    probabilities: Floats
    reach: Floats  # for each label, the weighted variance that the text removes from other texts

    def __getitem__(self, which: Rows) -> "PendingQueries":
        return PendingQueries(*(getattr(self, field.name)[which] for field in fields(self)))

    def __add__(self, other: "PendingQueries") -> "PendingQueries":
        return PendingQueries(
            *(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self))
        )

    def rewards(self, labels: Labels) -> Floats:
        """How far each text's labels move the predictions that matter, in logarithms."""
        return np.log((self.reach * np.square(labels - self.probabilities)).sum(1) + 1e-20)


class BanditAgent:
    """A text's value is a fixed linear prior plus a network, which starts at zero and learns the rest."""

    def __init__(
        self, pool: TextPool, settings: BanditSettings, classifier: ClassifierConfig, seed: int
    ) -> None:
        self._texts, self._classifier = Texts(pool), classifier
        self._settings, self._features = settings, ["variance", *settings.ranker_names]
        self._prior = np.array([settings.prior.get(name, 0) for name in self._features], np.float32)
        self._network = QNetwork(settings, len(self._features), 1, seed)
        for weights in self._network[-1].parameters():
            weights.data.zero_()
        self._states: Floats = np.empty((0, len(self._features)), np.float32)
        self._targets: Floats = np.empty(0, np.float32)
        self._diagnostics: dict[str, float] = {}
        self.forget_pending()

    def forget_pending(self) -> None:
        no_labels = np.empty((0, len(self._texts.label_keys)), np.float32)
        self._pending = PendingQueries(np.empty(0, np.int64), self._states[:0], no_labels, no_labels)

    @cached_property
    def _space(self) -> TextSpace:
        """Not before the first fit: the agent has no GPU, and must leave the embedding to the trainer."""
        return TextSpace(self._texts, self._classifier)

    @torch.no_grad()
    def values(self, states: Floats) -> Floats:
        return states @ self._prior + self._network(torch.from_numpy(states))[:, 0].numpy()

    def act(self, question: Question, model: ModelOutputs, ranks: Floats, rng: np.random.Generator) -> Rows:
        """Steps through a shortlist, at a lower price with each pass, until it has `question.count` texts."""
        shortlist, importance = weighted_shortlist(self._space, question, model, rng, self._settings)
        weights = importance.sum(1)
        standings = ndtri(np.clip(ranks[shortlist.rows], 1e-4, 1 - 1e-4))
        best_at_first = np.log(shortlist.variance_removed(weights).max() + 1e-20)

        def look() -> tuple[Floats, Floats]:
            gains = np.log(shortlist.variance_removed(weights) + 1e-20) - best_at_first
            states = np.column_stack([gains, standings]).astype(np.float32)
            return states, np.where(shortlist.taken, -np.inf, self.values(states))

        accepted: list[tuple[int, Floats, Floats]] = []
        with one_thread():
            states, values = look()
            self._diagnostics = self._reliance(states)
            while (wanted := question.count - len(accepted)) > 0:
                price = np.sort(values)[-min(self._settings.texts_per_price, wanted)]
                for position in range(len(values)):
                    if values[position] >= price and len(accepted) < question.count:
                        accepted.append(
                            (position, states[position], shortlist.variance_removed(importance, position))
                        )
                        shortlist.take(position)
                        states, values = look()  # texts like this one are now worth less
        positions, their_states, reach = map(np.array, zip(*accepted, strict=True))
        rows = shortlist.rows[positions]
        self._diagnostics["price"] = float(price)
        earlier = self._pending[np.flatnonzero(~np.isin(self._pending.rows, rows))]
        self._pending = earlier + PendingQueries(rows, their_states, model.probabilities[rows], reach)
        return rows

    def learn(self, rows: Rows, labels: Labels, rng: np.random.Generator) -> dict[str, float]:
        """Rewards each of these rows that it had accepted, and takes a gradient step for each."""
        _, filled, told = np.intersect1d(self._pending.rows, rows, return_indices=True)
        queries, diagnostics = self._pending[filled], self._diagnostics
        self._pending = self._pending[np.flatnonzero(~np.isin(self._pending.rows, rows))]
        if not len(filled):
            return {}
        rewards = queries.rewards(labels[told])
        # All gains shrink from round to round, so only the differences within a round say which text to take.
        unexplained = rewards - queries.states @ self._prior
        memory = self._settings.memory
        self._targets = np.concatenate([self._targets, unexplained - unexplained.mean()])[-memory:]
        self._states = np.concatenate([self._states, queries.states])[-memory:]
        diagnostics = diagnostics | {"reward": float(rewards.mean())}
        if self._settings.learn:
            batches = rng.integers(len(self._targets), size=(len(filled), self._settings.batch_size))
            with one_thread():
                diagnostics["td_loss"] = float(np.mean([self._update(batch) for batch in batches]))
        return diagnostics

    def policy(self) -> State:
        return self._network.policy()

    def load_policy(self, policy: State) -> None:
        self._network.load_policy(policy)

    def state(self) -> State:
        memory = {"states": self._states, "targets": self._targets}
        return self._network.state() | memory | prefixed("orders", asdict(self._pending))

    def restore(self, state: State) -> None:
        self._network.restore(state)
        self._states, self._targets = state["states"], state["targets"]
        self._pending = PendingQueries(**part("orders", state))

    def _update(self, steps: Rows) -> float:
        corrections = self._network(torch.from_numpy(self._states[steps]))[:, 0]
        return self._network.descend(
            functional.huber_loss(corrections, torch.from_numpy(self._targets[steps]))
        )

    def _reliance(self, states: Floats) -> dict[str, float]:
        """Each input's share in how much the values change when one input at a time is held at its mean."""
        held = [np.where(is_held, states.mean(0), states) for is_held in np.eye(states.shape[1], dtype=bool)]
        changes = np.array([np.std(self.values(states) - self.values(changed)) for changed in held])
        shares = changes / max(changes.sum(), 1e-12)
        return {f"reliance/{name}": float(share) for name, share in zip(self._features, shares, strict=True)}
