"""Finished trials grouped into arms: what a comparison treats as one competitor."""

import math
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ral_ray.reporting.cells import arm_name
from ral_ray.reporting.results import TRIAL_KEYS, Results
from ral_ray.reporting.statistics import area_under_curve, on_common_grid

ARM_KEYS = [key for key in TRIAL_KEYS if key != "seed"]


@dataclass(frozen=True, eq=False)
class Arm:
    """One strategy at one update size on one dataset, over the seeds that finished."""

    dataset: str
    strategy: str
    update_size: int | None
    baseline: str | None
    rounds: pd.DataFrame  # rows of `Results.curves`, ordered by seed, episode and round

    @property
    def name(self) -> str:
        return arm_name(self.strategy, self.update_size)

    @property
    def keys(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in ARM_KEYS}

    @property
    def is_agent(self) -> bool:
        return self.update_size is None

    @cached_property
    def episodes(self) -> dict[int, pd.DataFrame]:
        return {int(episode): rows for episode, rows in self.rounds.groupby("episode")}

    @cached_property
    def scores(self) -> pd.DataFrame:
        """By seed: the last round of episode 0, and `area` under its macro-F1 curve."""
        by_seed = self.episodes[0].groupby("seed")
        areas = [area_under_curve(rounds, "macro_f1") for _, rounds in by_seed]
        return by_seed.tail(1).set_index("seed").assign(area=areas)

    @cached_property
    def macro_f1_curves(self) -> pd.DataFrame:
        return on_common_grid(self.episodes[0], "macro_f1")

    @cached_property
    def updates(self) -> pd.DataFrame:
        """The rounds of episode 0 that bought labels after the initial ones."""
        rounds = self.episodes[0]
        return rounds[(rounds["round"] > 0) & (rounds["added"] > 0)]

    @property
    def mean_update(self) -> float:
        return math.nan if self.updates.empty else float(self.updates["added"].mean())


def find_arms(results: Results) -> dict[str, list[Arm]]:
    """By dataset, for every dataset that the run mentions; arms are ordered by strategy and update size."""
    mentioned = {*results.trials.get("dataset", ()), *results.ceilings.get("dataset", ()), *results.corpora}
    arms: dict[str, list[Arm]] = {dataset: [] for dataset in sorted(mentioned)}
    rounds = of_finished_trials(results.curves, results.trials)
    if rounds.empty:
        return arms
    rounds = rounds.sort_values([*TRIAL_KEYS, "episode", "round"])
    for (dataset, strategy, update_size), rows in rounds.groupby(ARM_KEYS, dropna=False):
        size = None if pd.isna(update_size) else int(update_size)
        arms[dataset].append(Arm(dataset, strategy, size, min(rows["baseline"].dropna(), default=None), rows))
    return arms


def of_finished_trials(table: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """The rows whose trial finished, each with that trial's `baseline`."""
    if table.empty:
        return table
    return table.merge(trials.loc[trials["finished"].astype(bool), [*TRIAL_KEYS, "baseline"]], on=TRIAL_KEYS)


def baseline_of(arm: Arm, rivals: list[Arm]) -> Arm | None:
    """The arm's baseline at the same update size or, for an agent, the one nearest to its mean update."""
    by_size = {rival.update_size: rival for rival in rivals if rival.strategy == arm.baseline}
    sizes = sorted(size for size in by_size if size is not None)
    if not arm.is_agent or not sizes:
        return by_size.get(arm.update_size)
    mean_update = 0 if math.isnan(arm.mean_update) else arm.mean_update
    # A tie goes to the smaller size, which trains more and so is the harder one to beat.
    return by_size[min(sizes, key=lambda size: abs(size - mean_update))]
