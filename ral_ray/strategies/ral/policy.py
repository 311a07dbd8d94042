"""Shows the pool to an agent window by window, and pays it the classifier's gain."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from ral_ray.classifiers.trainer import Trainer
from ral_ray.experiment.config import Method
from ral_ray.rankers.panel import Panel, rank_table
from ral_ray.strategies.base import Choice, Outcome, Policy, Position
from ral_ray.strategies.ral.coin import Coin
from ral_ray.strategies.ral.state import ModelHistory, window_states
from ral_ray.util.arrays import Floats, Rows, State, part, prefixed
from ral_ray.util.streams import stream

if TYPE_CHECKING:
    from ral_ray.strategies.ral.dqn import Dqn


class AgentPolicy(Policy):
    def __init__(self, settings: Method, agent: "Dqn | Coin", panel: Panel, trainer: Trainer) -> None:
        self._settings, self._agent, self._panel, self._trainer = settings, agent, panel, trainer
        self._history = ModelHistory()
        self._queue: Rows = np.empty(0, np.int64)  # texts not yet shown in this pass over the pool
        self._windows = 0

    def choose(self, position: Position) -> Choice:
        settings = self._settings.agent
        if position.round == 1:
            self._queue = self._first_pass(position)
        question = position.question(settings.window)
        advice = self._panel.rank(question, position, self._panel.model_outputs(question))
        ranks = rank_table(advice, question)

        by_labels = settings.window_counts == "labels"
        most = min(position.budget_left, settings.window)
        accepted: Rows = np.empty(0, np.int64)
        seen = 0
        while True:
            window = self._next_window(position, accepted)
            states = window_states(self._history, self._text_features(ranks, window))
            left = position.budget_left - len(accepted)
            actions = self._agent.act(
                states, left, position.budget, most - len(accepted), self._stream(position, "act")
            )
            accepted = np.concatenate([accepted, window[: len(actions)][actions]])
            self._queue = self._queue[len(actions) :]
            seen += len(actions)
            self._windows += 1
            if len(accepted) >= (most if by_labels else 1):
                return Choice(accepted, seen, {name: answer.time for name, answer in advice.items()})
            if not by_labels:
                self._agent.learn(0.0, False, self._stream(position, "learn"))
                self._history = self._history.after_empty_window()

    def observe(self, position: Position, outcome: Outcome) -> dict[str, float]:
        self._history = (self._history if position.round else ModelHistory()).after(outcome.fit)
        if position.round == 0:
            return {}
        reward = self._history.reward
        learned = self._agent.learn(reward, outcome.ends_episode, self._stream(position, "learn"))
        return {"reward": reward, **learned}

    def state(self) -> State:
        history = {key: np.array(value) for key, value in asdict(self._history).items()}
        own = {"queue": self._queue, "windows": np.array(self._windows), **prefixed("history", history)}
        return own | prefixed("agent", self._agent.state())

    def restore(self, state: State) -> None:
        self._queue, self._windows = state["queue"], int(state["windows"])
        history = {key: value.tolist() for key, value in part("history", state).items()}
        self._history = ModelHistory(tuple(history["f1"]), tuple(history["losses"]), history["reward"])
        self._agent.restore(part("agent", state))

    def _first_pass(self, position: Position) -> Rows:
        if not self._settings.agent.augment:
            return position.candidates
        is_new = ~np.isin(position.candidates, position.annotated)
        return position.candidates[np.argsort(is_new, kind="stable")]

    def _next_window(self, position: Position, accepted: Rows) -> Rows:
        size = self._settings.agent.window
        if len(self._queue) < size:
            skipped = position.candidates[
                ~np.isin(position.candidates, np.concatenate([self._queue, accepted]))
            ]
            self._queue = np.concatenate(
                [self._queue, self._stream(position, "reshuffle").permutation(skipped)]
            )
        return self._queue[:size]

    def _text_features(self, ranks: Floats, window: Rows) -> Floats:
        if self._settings.learns and self._settings.agent.class_predictions:
            return np.hstack([ranks[window], self._trainer.probabilities(window)])
        return ranks[window]

    def _stream(self, position: Position, name: str) -> np.random.Generator:
        return stream(position.seed, "agent", name, self._windows)
