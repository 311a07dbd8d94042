"""Means, intervals and summaries of learning curves, with the seed as the unit of repetition."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

CONFIDENCE = 0.95
MIN_SEEDS = 3
_ROUNDING = 1e-12  # Equal scores must not differ through the order of a sum.


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds and its t interval. The mean is NaN with no seed, the interval with under two."""

    seeds: int = 0
    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.mean, f"{name}_low": self.low, f"{name}_high": self.high}


def estimate(values: ArrayLike) -> Estimate:
    sample = np.sort(np.asarray(values, dtype=float))  # Sorted, so that row order changes no digit.
    if not sample.size:
        return Estimate()
    mean, half_width = float(sample.mean()), float(margin(sample))
    return Estimate(sample.size, mean, mean - half_width, mean + half_width)


def margin(samples: NDArray[np.float64]) -> NDArray[np.float64]:
    """Half the width of the t interval of the mean. Seeds are on the last axis."""
    seeds = samples.shape[-1]
    if seeds < 2:
        return np.full(samples.shape[:-1], np.nan)
    return _t_quantile(seeds) * samples.std(axis=-1, ddof=1) / math.sqrt(seeds)


@cache
def _t_quantile(seeds: int) -> float:
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, seeds - 1))


def paired_difference(first: pd.Series, second: pd.Series) -> Estimate:
    """First minus second, over the seeds (the index) that both have."""
    return estimate((first - second).dropna())


def verdict(difference: Estimate) -> str:
    if difference.seeds < MIN_SEEDS:
        return "too few seeds to tell"
    if difference.low > _ROUNDING:
        return "better"
    if difference.high < -_ROUNDING:
        return "worse"
    return "no clear difference"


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
