"""Shows the policy of `ral-plus` a few thousand texts a round, however large the pool is."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator
from scipy.special import ndtri

from ral_ray.classifiers.kernel.ridge import kernel
from ral_ray.classifiers.kernel.text_space import TextSpace
from ral_ray.config.section import Distinct
from ral_ray.features.shards import SAMPLE_SIZE, SHARD_SIZE, WORKING_SET
from ral_ray.rankers.shortlist import Shortlist
from ral_ray.rankers.variance import VarianceSettings
from ral_ray.strategies.base import LearnerState, Outcome, QueryStrategy, Selection, StrategyContext
from ral_ray.strategies.ral_plus.policy import SHIPPED, Policy, Weights, inputs
from ral_ray.strategies.ral_plus.selection import MakeShortlist, select_batch, select_cover
from ral_ray.util.arrays import Floats, Rows, State, part, prefixed
from ral_ray.util.plugins import suggest


class PlusSettings(VarianceSettings):
    window: PositiveInt = Field(50, description="Labels between two trainings")
    policy: str | None = Field(None, description="A `policy.json` of `ral-ray pretrain`; unset, ours")
    learn: bool = Field(True, description="Without it and without `policy`, the unlearned formula")
    weights: dict[str, Annotated[float, Field(ge=-10, le=10)]] = Field(
        {}, description="Weights that replace the policy's"
    )
    plus_rankers: Annotated[list[str], Distinct] = Field(
        ["rare-uncertainty"], description="Rankers whose opinions the policy weighs"
    )
    choose_initial: bool = Field(False, description="Choose the initial texts too, to cover the pool")
    shards_a_round: PositiveInt = Field(10, description="Shards of 512 texts that a round looks at")
    horizon_growth: PositiveInt = Field(15, description="Pool texts that come into view with each label")

    @property
    def ranker_names(self) -> list[str]:
        return [name for name in self.plus_rankers if name != "variance"]

    @property
    def formula(self) -> Weights:
        return {name: each.start for name, each in inputs(self.ranker_names).items()}

    def weights_with(self, learned: Weights) -> Weights:
        """A ranker that the policy does not know keeps the formula's weight."""
        return {name: (learned | self.weights).get(name, start) for name, start in self.formula.items()}

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        for name in self.weights.keys() - self.formula.keys():
            raise ValueError(f"weights has no input '{name}'; {suggest(name, self.formula)}")
        return self


class RalPlus(QueryStrategy):
    class Settings(PlusSettings, QueryStrategy.Settings):
        pass

    version = 2
    is_agent = True
    scans_pool = False
    shipped_policy = SHIPPED
    classifier_keys = ("model", "kernel")

    def __init__(self, context: StrategyContext) -> None:
        super().__init__(context)
        self._gram: Floats | None = None
        self._reliance: dict[str, float] = {}
        self.weights = self.settings.formula | self.settings.weights
        if self.settings.learn:
            self.start_from(SHIPPED.read_bytes())

    @classmethod
    def ranker_names(cls, settings: Any) -> list[str]:
        return settings.ranker_names

    def start_from(self, content: bytes) -> None:
        self.weights = self.settings.weights_with(Policy.read(content, self.settings.policy).weights)

    def keep_kernel(self) -> None:
        """Pays if many episodes run on one small pool. It changes no result."""
        points = self._space.points("pool", self.texts.rows("pool"))
        self._gram = kernel(points, points, self._space.settings)

    def select_initial(self, state: LearnerState) -> Selection:
        if not self.settings.choose_initial:
            return super().select_initial(state)
        question = replace(state.question(), candidates=_looked_at(state, state.count, self.settings))
        return Selection(select_cover(question, self._shortlist_of(state), self.settings))

    def select(self, state: LearnerState) -> Selection:
        count, rankers = min(self.settings.window, state.count), self.context.rankers
        rows = _looked_at(state, count, self.settings)
        rows = rows[: max(self.settings.looked_at, self.settings.shortlist_size(count))]
        question = replace(state.question(count), candidates=rows)
        outputs = rankers.model_outputs(question, also={"probabilities"})
        ranks, model = rankers.rank(question, state.stream, outputs)[rows], outputs.result()
        scores = ndtri(np.clip(ranks - 0.5 / len(rows), 1e-4, 1 - 1e-4)).T
        opinions = {
            f"ranker/{name}": own for name, own in zip(self.settings.ranker_names, scores, strict=True)
        }
        # A lot belongs to its row, so that policies which are compared share their luck.
        lots = 1 - _stream(state, "lots").random((rows.max() + 1, 2))[rows].T
        picks, self._reliance = select_batch(
            self.weights,
            question,
            model.probabilities[rows],
            model.thresholds,
            opinions,
            lots,
            self._shortlist_of(state),
            self.settings,
        )
        return Selection(picks, len(rows))

    def observe(self, state: LearnerState, outcome: Outcome) -> dict[str, float]:
        shares, self._reliance = self._reliance, {}
        return {f"reliance/{name.removeprefix('ranker/')}": share for name, share in shares.items()}

    def state(self) -> State:
        return prefixed("weights", {name: np.array(weight) for name, weight in self.weights.items()})

    def restore(self, state: State) -> None:
        self.weights = {name: weight.item() for name, weight in part("weights", state).items()}

    @cached_property
    def _space(self) -> TextSpace:
        """Built late: this process has no GPU, and should leave the embedding to the trainer."""
        return TextSpace(self.texts, self.context.settings.classifier)

    def _shortlist_of(self, state: LearnerState) -> MakeShortlist:
        return partial(Shortlist, self._space, state.labelled, gram=self._gram)


def _stream(state: LearnerState, name: str) -> np.random.Generator:
    """A campaign counts no rounds, so the number of labels tells its draws apart."""
    return state.stream(f"{name} {len(state.labelled)}")


def horizon(labelled: int, growth: int) -> int:
    """How many of the pool's first rows may be looked at. Only these are ever embedded."""
    return min(SAMPLE_SIZE + growth * labelled, max(WORKING_SET, 4 * labelled))


def _looked_at(state: LearnerState, count: int, settings: PlusSettings) -> Rows:
    """The candidates in some random shards, since the classifier works shard by shard."""
    shards = state.candidates // SHARD_SIZE
    near = _stream(state, "shards").permutation(
        -(-horizon(len(state.labelled), settings.horizon_growth) // SHARD_SIZE)
    )
    sizes = np.bincount(shards, minlength=len(near))
    order = np.concatenate([near, np.arange(len(near), len(sizes))])
    enough = np.searchsorted(sizes[order].cumsum(), [4 * count]).item() + 1
    filled = np.flatnonzero(sizes[near])[: settings.shards_a_round]
    return state.candidates[np.isin(shards, order[: max(enough, filled.max(initial=0) + 1)])]
