"""Means, intervals, tests and summaries of learning curves, with the seed as the unit of repetition."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import scipy  # loads `stats`, which is slow to load, when there are seeds to compare
from numpy.typing import ArrayLike, NDArray

ALPHA = 0.05
CONFIDENCE = 1 - ALPHA
POWER = 0.8
MIN_SEEDS, MOST_SEEDS = 3, 1000
UNCLEAR, TOO_FEW = "no clear difference", "too few seeds to tell"
_ROUNDING = 1e-12  # Equal scores must not differ through the order of a sum.


@dataclass(frozen=True)
class MeanInterval:
    """A mean over seeds and its t interval. The mean is NaN with no seed, the interval with under two."""

    seeds: int = 0
    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def t(self) -> float:
        """The size of the mean in standard errors."""
        if self.seeds < 2:
            return math.nan
        if abs(self.mean) <= _ROUNDING:
            return 0
        return abs(self.mean) * _t_quantile(self.seeds) / max(self.high - self.mean, _ROUNDING)

    @property
    def p_value(self) -> float:
        """Of the two-sided t test that the mean is zero. NaN with too few seeds for a verdict."""
        return math.nan if self.seeds < MIN_SEEDS else float(2 * scipy.stats.t.sf(self.t, self.seeds - 1))

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.mean, f"{name}_low": self.low, f"{name}_high": self.high}


def estimate(values: ArrayLike) -> MeanInterval:
    sample = np.sort(np.asarray(values, dtype=float))  # Sorted, so that row order changes no digit.
    if not sample.size:
        return MeanInterval()
    mean, half_width = float(sample.mean()), float(margin(sample))
    return MeanInterval(sample.size, mean, mean - half_width, mean + half_width)


def margin(samples: NDArray[np.float64]) -> NDArray[np.float64]:
    """Half the width of the t interval of the mean. Seeds are on the last axis."""
    seeds = samples.shape[-1]
    if seeds < 2:
        return np.full(samples.shape[:-1], np.nan)
    return _t_quantile(seeds) * samples.std(axis=-1, ddof=1) / math.sqrt(seeds)


@cache
def _t_quantile(seeds: int) -> float:
    return float(scipy.stats.t.ppf((1 + CONFIDENCE) / 2, seeds - 1))


def paired_difference(first: pd.Series, second: pd.Series) -> MeanInterval:
    """First minus second, over the seeds (the index) that both have."""
    return estimate((first - second).dropna())


def verdict(difference: float, p_value: float) -> str:
    if math.isnan(p_value):
        return TOO_FEW
    return UNCLEAR if p_value >= ALPHA else "better" if difference > 0 else "worse"


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's correction for the number of tests. A NaN is no test."""
    values = np.asarray(p_values, dtype=float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    corrected = np.full(values.shape, np.nan)
    corrected[order] = np.minimum(np.maximum.accumulate(values[order] * np.arange(order.size, 0, -1)), 1)
    return corrected


def more_seeds(difference: MeanInterval, tests: int) -> int | None:
    """How many more give the test its POWER at the level ALPHA / `tests`, if mean and spread stay the same.

    At least 1, and at most MOST_SEEDS. None with one seed, which has no spread.
    """
    if difference.seeds < 2:
        return None
    effect = min(difference.t / math.sqrt(difference.seeds), 100)  # the library fails on vast ones

    def suffice(more: int) -> bool:
        seeds = difference.seeds + more
        critical = scipy.stats.t.isf(ALPHA / tests / 2, seeds - 1)
        return bool(scipy.stats.nct.sf(critical, seeds - 1, effect * math.sqrt(seeds)) >= POWER)

    return 1 + bisect_left(range(1, MOST_SEEDS), True, key=suffice)


def mean_ranks(scores: pd.DataFrame) -> tuple[pd.Series, float, float]:
    """From a row per dataset and a column per strategy, as in Demšar (2006). Rank 1 is the highest score.

    Returns the mean ranks, the p-value of Friedman's test that all are equal (the sign test, for two
    strategies), and Nemenyi's critical difference.
    """
    datasets, strategies = scores.shape
    ranks = scores.round(12).rank(axis=1, ascending=False)
    decided = ranks[ranks.nunique(axis=1) > 1]
    if decided.empty:
        p_value = 1.0
    elif strategies == 2:
        p_value = scipy.stats.binomtest(int((decided.iloc[:, 0] == 1).sum()), len(decided)).pvalue
    else:
        p_value = scipy.stats.friedmanchisquare(*ranks.to_numpy().T).pvalue
    quantile = scipy.stats.studentized_range.ppf(CONFIDENCE, strategies, np.inf)
    return ranks.mean(), float(p_value), quantile * math.sqrt(strategies * (strategies + 1) / (12 * datasets))


def on_common_grid(rounds: pd.DataFrame, column: str) -> pd.DataFrame:
    """One episode's `column`, with a row per label count and a column per seed.

    The grid has every count at which some seed trained, so interpolation loses no corner of any curve.
    It stops where the shortest curve does, so nothing is extrapolated.
    """
    curves = {seed: _curve(rows, column) for seed, rows in rounds.groupby("seed")}
    grid = np.unique(np.concatenate([labels for labels, _ in curves.values()]))
    start = max(labels[0] for labels, _ in curves.values())
    end = min(labels[-1] for labels, _ in curves.values())
    grid = grid[(start <= grid) & (grid <= end)]
    return pd.DataFrame({seed: np.interp(grid, *curve) for seed, curve in curves.items()}, index=grid)


def area_under_curve(rounds: pd.DataFrame, column: str) -> float:
    """One trial's area divided by its range of labels, which makes it a score on the scale of F1."""
    labels, scores = _curve(rounds, column)
    if labels.size == 1:
        return float(scores[0])
    return float(np.trapezoid(scores, labels) / (labels[-1] - labels[0]))


def _curve(rounds: pd.DataFrame, column: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Label counts, ascending and distinct, and the value of the last round at each."""
    order = np.argsort(rounds["round"].to_numpy())
    labels, values = (
        rounds[name].to_numpy(dtype=float, na_value=np.nan)[order] for name in ("labels", column)
    )
    last = np.append(labels[1:] != labels[:-1], True)
    return labels[last], values[last]


def labels_saved(curve: pd.Series, baseline: pd.Series) -> float:
    """The baseline's labels over those at which `curve` first has its final score; NaN if it never does.

    Both are mean scores indexed by label count. 2.0 means half the labels.
    """
    target = baseline.iloc[-1]
    reached = np.flatnonzero(curve >= target - _ROUNDING)
    if not reached.size:
        return math.nan
    crossing = curve.iloc[max(reached[0] - 1, 0) : reached[0] + 1]
    return float(baseline.index[-1] / np.interp(target, crossing, crossing.index))
