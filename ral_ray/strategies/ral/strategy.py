"""Shows the pool to an agent window by window, and rewards it with the classifier's gain."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from ral_ray.config.section import Distinct
from ral_ray.config.trial import Method
from ral_ray.errors import UserError
from ral_ray.strategies.agent import LearningAgent
from ral_ray.strategies.base import LearnerState, Outcome, QueryStrategy, Selection, StrategyContext
from ral_ray.strategies.ral.state import SHARED_FEATURES, DqnSettings, ModelHistory, window_states
from ral_ray.util.arrays import Floats, Rows, State, part, prefixed
from ral_ray.util.streams import stream

if TYPE_CHECKING:
    from ral_ray.strategies.ral.dqn import Dqn


class Coin:
    """Stands in for the DQN, and learns nothing."""

    def act(
        self, states: Floats, budget_left: int, budget: int, most: int, rng: np.random.Generator
    ) -> NDArray[Any]:
        # These are the DQN's own coins, so the two differ only where the DQN follows its policy.
        accepted = rng.random((len(states), 2))[:, 1] < 0.5
        return accepted[: np.searchsorted(accepted.cumsum(), most) + 1]

    def learn(self, reward: float, ends_episode: bool, rng: np.random.Generator) -> dict[str, float]:
        return {}

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass


class CoinFlip(QueryStrategy):
    """The control for the DQN: its schedule, with a fair coin for a policy."""

    class Settings(QueryStrategy.Settings):
        window: PositiveInt = Field(50, description="Steps, or labels, between two trainings")
        window_counts: Literal["steps", "labels"] = Field("steps", description="`steps` or `labels`")
        augment: bool = Field(False, description="Show texts labelled in earlier episodes first")

    is_agent = True

    def __init__(self, context: StrategyContext) -> None:
        super().__init__(context)
        self.agent: Dqn | Coin = Coin()
        self._history = ModelHistory()
        self.queue: Rows = np.empty(0, np.int64)  # texts not yet shown in this pass over the pool
        self.windows = 0

    def select(self, state: LearnerState) -> Selection:
        """Lines 10 to 19 of Algorithm 1."""
        if state.round == 1:
            self.queue = self._first_pass(state)
        ranks = self.context.rankers.rank(state.question(self.settings.window), state.stream)
        by_labels, most = self.settings.window_counts == "labels", min(state.count, self.settings.window)
        accepted: Rows = np.empty(0, np.int64)
        seen = 0
        while True:
            window = self._next_window(state, accepted)
            states, left = self._states(state, ranks, window), state.budget_left - len(accepted)
            actions = self.agent.act(states, left, state.budget, most - len(accepted), self._stream("act"))
            accepted = np.concatenate([accepted, window[: len(actions)][actions]])
            self.queue = self.queue[len(actions) :]
            seen += len(actions)
            self.windows += 1
            if len(accepted) >= (most if by_labels else 1):
                return Selection(accepted, seen)
            if seen >= len(state.candidates) and len(rest := self._forced(state, ranks, accepted)):
                return Selection(np.concatenate([accepted, rest[: most - len(accepted)]]), seen)
            if not by_labels:
                self.agent.learn(0.0, False, self._stream("learn"))
                self._history = self._history.after_empty_window()

    def observe(self, state: LearnerState, outcome: Outcome) -> dict[str, float]:
        """Lines 22 to 29."""
        self._history = (self._history if state.round else ModelHistory()).after(outcome.fit)
        if state.round == 0:
            return {}
        if not np.isfinite(reward := float(self.reward(state, outcome))):
            raise UserError(f"{type(self).__name__}.reward returned {reward}")
        return {"reward": reward, **self.agent.learn(reward, outcome.ends_episode, self._stream("learn"))}

    def reward(self, state: LearnerState, outcome: Outcome) -> float:
        """Split evenly over the round's steps. The paper's is the gain in validation macro-F1."""
        return self._history.reward

    def state(self) -> State:
        history = {key: np.array(value) for key, value in asdict(self._history).items()}
        return super().state() | prefixed("history", history) | prefixed("agent", self.agent.state())

    def restore(self, state: State) -> None:
        super().restore({name: value for name, value in state.items() if "/" not in name})
        history = {key: value.tolist() for key, value in part("history", state).items()}
        self._history = ModelHistory(tuple(history["f1"]), tuple(history["losses"]), history["reward"])
        self.agent.restore(part("agent", state))

    def _first_pass(self, state: LearnerState) -> Rows:
        if not self.settings.augment:
            return state.candidates
        is_new = ~np.isin(state.candidates, state.annotated)
        return state.candidates[np.argsort(is_new, kind="stable")]

    def _next_window(self, state: LearnerState, accepted: Rows) -> Rows:
        if len(self.queue) < self.settings.window:
            skipped = state.candidates[~np.isin(state.candidates, np.concatenate([self.queue, accepted]))]
            self.queue = np.concatenate([self.queue, self._stream("reshuffle").permutation(skipped)])
        return self.queue[: self.settings.window]

    def _states(self, state: LearnerState, ranks: Floats, rows: Rows) -> Floats:
        return window_states(self._history, np.hstack([ranks[rows], *self._more_features(state, rows)]))

    def _more_features(self, state: LearnerState, window: Rows) -> list[Floats]:
        return []

    def _forced(self, state: LearnerState, ranks: Floats, accepted: Rows) -> Rows:
        """The texts with which to fill a batch, best first, if a whole pass over the pool has not."""
        return accepted[:0]

    def _stream(self, name: str) -> np.random.Generator:
        return stream(self.context.seed, "agent", name, self.windows)


class RalWithoutRankers(CoinFlip, LearningAgent):
    class Settings(CoinFlip.Settings, DqnSettings):
        class_predictions: bool = Field(False, description="Add each label's probability to the state")

    agent: "Dqn"
    extra_features: ClassVar[tuple[str, ...]] = ()  # names the columns that `features` returns

    def __init__(self, context: StrategyContext) -> None:
        super().__init__(context)
        width = len(self.feature_names())
        self.agent = context.executor.spawn("agent", _new_dqn, self.settings, width, context.seed)

    @classmethod
    def remarks(cls, method: Method) -> list[str]:
        agent = cls.Settings.model_validate(method.agent.model_dump())
        steps = 2 * method.budget * method.episodes  # a coin accepts every other text
        if agent.has_starting_policy or not 0 < steps < agent.epsilon_steps:
            return []
        return [
            f"{method.strategy} will end after about {steps:,} of its {agent.epsilon_steps:,} steps of "
            "exploration, so its scores say little about its policy; raise episodes, or lower "
            "agent.epsilon_steps"
        ]

    def features(self, state: LearnerState, rows: Rows) -> Floats:
        """More of the state: rows x `extra_features`, best kept between 0 and 1."""
        return np.empty((len(rows), 0), np.float32)

    def feature_names(self) -> list[str]:
        predictions = [f"p({key})" for key in self.texts.label_keys if self.settings.class_predictions]
        return [*SHARED_FEATURES, *self.context.settings.ranker_names, *predictions, *self.extra_features]

    def _more_features(self, state: LearnerState, window: Rows) -> list[Floats]:
        extra, shape = (
            np.asarray(self.features(state, window), np.float32),
            (len(window), len(self.extra_features)),
        )
        if extra.shape != shape or not np.isfinite(extra).all():
            raise UserError(
                f"features must return numbers, rows x extra_features: {shape}, not {extra.shape}"
            )
        return (
            [self.context.trainer.probabilities(window), extra]
            if self.settings.class_predictions
            else [extra]
        )

    def _forced(self, state: LearnerState, ranks: Floats, accepted: Rows) -> Rows:
        """Without exploration, a policy that skips everything would never end its round."""
        if not self.settings.greedy:
            return accepted[:0]
        rows = state.candidates[~np.isin(state.candidates, accepted)]
        states, left = self._states(state, ranks, rows), state.budget_left - len(accepted)
        rows = rows[np.argsort(-self.agent.advantages(states, left, state.budget), kind="stable")]
        self.queue = self.queue[:0]  # it may hold some of these
        return rows


class Ral(RalWithoutRankers):
    """The agent of the 2023 paper. Subclass it to change its `reward`, or to add `features` to its state."""

    class Settings(RalWithoutRankers.Settings):
        rankers: Annotated[list[str], Distinct] = Field(
            ["alps", "dal", "subword"], description="Rankers in the state of `ral`"
        )


def _new_dqn(settings: DqnSettings, width: int, seed: int) -> "Dqn":
    from ral_ray.strategies.ral.dqn import Dqn  # so that only the agent's own process loads torch

    return Dqn(settings, width, seed)
