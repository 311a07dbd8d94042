"""Finished trials grouped into arms: what a comparison treats as one competitor."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import pandas as pd

from ral_ray.reporting.measurements import TRIAL_KEYS, Measurements
from ral_ray.reporting.statistics import area_under_curve, on_common_grid
from ral_ray.reporting.wording import arm_name

ARM_KEYS = [key for key in TRIAL_KEYS if key != "seed"]
TIMES = ["select_seconds", "train_seconds"]


@dataclass(frozen=True, eq=False)
class Arm:
    """One strategy at one update size on one dataset and setting, over the seeds that finished."""

    dataset: str
    setting: str
    strategy: str
    update_size: int | None
    baseline: str | None
    rounds: pd.DataFrame  # rows of `Measurements.rounds`, ordered by seed, episode and round

    @property
    def name(self) -> str:
        return arm_name(self.strategy, self.update_size)

    @property
    def title(self) -> str:
        """Tells it from the same strategy under the dataset's other settings."""
        return f"{self.strategy}, {self.setting}" if self.setting else self.strategy

    @property
    def keys(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in ARM_KEYS}

    @property
    def is_agent(self) -> bool:
        return self.update_size is None

    @property
    def has_one_curve(self) -> bool:
        """An area or a saving means nothing on a curve whose last point is another classifier's."""
        return not self.rounds["two_classifiers"].any()

    @cached_property
    def episodes(self) -> dict[int, pd.DataFrame]:
        return {int(episode): rows for episode, rows in self.rounds.groupby("episode")}

    @cached_property
    def scores(self) -> pd.DataFrame:
        """By seed: the last round of episode 0, and `area` under its macro-F1 curve. Times are sums."""
        by_seed = self.episodes[0].groupby("seed")
        areas = [area_under_curve(rounds, "macro_f1") for _, rounds in by_seed]
        areas = areas if self.has_one_curve else [math.nan] * len(areas)
        return by_seed.tail(1).set_index("seed").assign(area=areas, **by_seed[TIMES].sum())

    @cached_property
    def macro_f1_curves(self) -> pd.DataFrame:
        return on_common_grid(self.episodes[0], "macro_f1")

    @cached_property
    def updates(self) -> pd.DataFrame:
        """The rounds of episode 0 that added labels after the initial ones."""
        rounds = self.episodes[0]
        return rounds[(rounds["round"] > 0) & (rounds["added"] > 0)]

    @property
    def mean_update(self) -> float:
        return math.nan if self.updates.empty else float(self.updates["added"].mean())


def find_arms(measured: Measurements) -> dict[str, list[Arm]]:
    """By dataset, for every dataset that the run mentions. Settings keep the order of the grid."""
    mentioned = {*measured.trials["dataset"], *measured.ceilings["dataset"], *measured.corpora}
    arms: dict[str, list[Arm]] = {dataset: [] for dataset in sorted(mentioned)}
    rounds = of_finished_trials(measured.rounds, measured.trials)
    if rounds.empty:
        return arms
    rounds = rounds.sort_values([*TRIAL_KEYS, "episode", "round"])
    for (dataset, setting, strategy, update_size), rows in rounds.groupby(ARM_KEYS, dropna=False):
        size = None if pd.isna(update_size) else int(update_size)
        baseline, *others = rows["baseline"].unique()
        agreed = None if others or pd.isna(baseline) else baseline
        arms[dataset].append(Arm(dataset, setting, strategy, size, agreed, rows))
    order = ["", *(name for key, name in measured.parts if key == "setting")]
    return {name: sorted(rivals, key=lambda arm: order.index(arm.setting)) for name, rivals in arms.items()}


def by_setting(arms: list[Arm]) -> dict[str, list[Arm]]:
    return {setting: list(rivals) for setting, rivals in groupby(arms, lambda arm: arm.setting)}


def of_finished_trials(table: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """The rows whose trial finished, each with that trial's `baseline` and `two_classifiers`."""
    if table.empty:
        return table
    finished = trials.loc[trials["finished"].astype(bool), [*TRIAL_KEYS, "baseline", "two_classifiers"]]
    return table.merge(finished, on=TRIAL_KEYS)


def baseline_of(arm: Arm, rivals: list[Arm]) -> Arm | None:
    """The arm's baseline at the same update size or, for an agent, the one nearest to its mean update."""
    by_size = {rival.update_size: rival for rival in rivals if rival.strategy == arm.baseline}
    sizes = sorted(size for size in by_size if size is not None)
    if not arm.is_agent or not sizes:
        return by_size.get(arm.update_size, by_size.get(None))
    mean_update = 0 if math.isnan(arm.mean_update) else arm.mean_update
    # A tie goes to the smaller size, which trains more and so is the harder one to beat.
    return by_size[min(sizes, key=lambda size: abs(size - mean_update))]
