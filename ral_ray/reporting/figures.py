"""One dataset's figures. Each function returns None where it has no data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, SymmetricalLogLocator

from ral_ray.reporting.agent_figures import reliance, texts_seen, update_sizes
from ral_ray.reporting.arms import Arm
from ral_ray.reporting.canvas import (
    GUIDE,
    LABELS_AXIS,
    PLAIN_NUMBERS,
    Palette,
    add_legend,
    dashes,
    marker,
    panels,
    same_scale,
    short,
)
from ral_ray.reporting.statistics import MIN_SEEDS, margin, on_common_grid
from ral_ray.reporting.tables import F1_SCORES

_MOST_NAMED_CLASSES = 25
_MARKER_ONLY: dict[str, Any] = {"color": "0.3", "linestyle": "none", "markersize": 4.5}


def dataset_figures(
    dataset: str, arms: list[Arm], tables: dict[str, pd.DataFrame], palette: Palette
) -> Iterator[tuple[str, Figure]]:
    """Figures by kind, from the dataset's own rows of `all_tables`."""
    agents = [arm for arm in arms if arm.is_agent and not arm.updates.empty]
    figures = {
        "curves": learning_curves(dataset, arms, tables["ceilings"], palette),
        "updates": update_sizes(dataset, agents, palette),
        "seen": texts_seen(dataset, agents, palette),
        "reliance": reliance(dataset, tables["reliance"]),
        "episodes": episode_curves(dataset, arms, palette),
        "cost": cost_against_gain(dataset, tables["rankers"], palette),
        "classes": class_distribution(dataset, tables["classes"]),
        "coverage": class_coverage(dataset, arms, len(tables["classes"]), palette),
    }
    return ((kind, figure) for kind, figure in figures.items() if figure is not None)


def learning_curves(dataset: str, arms: list[Arm], ceiling: pd.DataFrame, palette: Palette) -> Figure | None:
    if not arms:
        return None
    groups = _by_update_size(arms)
    figure, all_axes = panels(dataset, len(groups) * len(F1_SCORES), height=2.8)
    for column, (score, title) in enumerate(F1_SCORES.items()):
        column_axes = all_axes[column :: len(F1_SCORES)]
        _draw_groups(column_axes, groups, score, palette, None if ceiling.empty else ceiling[score].item(), 1)
        for axes in column_axes:
            axes.set_ylabel(title)
    add_legend(figure, _entries(arms, palette) | ({} if ceiling.empty else {"full-data ceiling": GUIDE}))
    return figure


def class_coverage(dataset: str, arms: list[Arm], classes: int, palette: Palette) -> Figure | None:
    if not arms:
        return None
    groups = _by_update_size(arms)
    figure, all_axes = panels(dataset, len(groups))
    _draw_groups(all_axes, groups, "classes_covered", palette, classes or None, classes or np.inf)
    for axes in all_axes:
        axes.set_ylabel("Classes with an example")
        axes.locator_params(axis="y", integer=True, min_n_ticks=1)
    add_legend(figure, _entries(arms, palette) | ({"all classes": GUIDE} if classes else {}))
    return figure


def episode_curves(dataset: str, arms: list[Arm], palette: Palette) -> Figure | None:
    arms = [arm for arm in arms if len(arm.episodes) > 1]
    if not arms:
        return None
    figure, all_axes = panels(dataset, len(F1_SCORES), height=2.8)
    ends = {}
    for axes, (score, title) in zip(all_axes, F1_SCORES.items(), strict=True):
        for arm in arms:
            look = palette[arm.strategy]
            for episode, rounds in arm.episodes.items():
                # Both are averaged at equal label counts: annotations stand still while texts are reused.
                x, y = (
                    on_common_grid(rounds, name).mean(axis=1).to_numpy() for name in ("annotations", score)
                )
                axes.plot(x, y, marker=marker(episode), markevery=[-1], markersize=4.5, **look)
                ends[f"end of episode {episode}"] = _MARKER_ONLY | {"marker": marker(episode)}
        axes.set(xlabel="Annotations over all episodes", ylabel=title)
    add_legend(figure, _entries(arms, palette) | ends)
    return figure


def cost_against_gain(dataset: str, rankers: pd.DataFrame, palette: Palette) -> Figure | None:
    if rankers.empty or (rankers := rankers.dropna(subset="difference")).empty:
        return None
    figure, (axes,) = panels(dataset)
    sizes = sorted(rankers["update_size"].dropna().unique())
    markers = {size: marker(index) for index, size in enumerate(sizes)}
    entries: dict[str, dict[str, Any]] = {}
    slowest = 1.0
    for (strategy, size), rows in rankers.groupby(["strategy", "update_size"], dropna=False):
        seconds, gain = rows[["scoring_seconds", "feature_seconds"]].sum().sum(), rows.iloc[0]
        slowest = max(slowest, seconds)
        look: dict[str, Any] = {**_MARKER_ONLY, "color": palette[strategy]["color"]}
        look["marker"] = markers.get(size, "D")
        if palette[strategy]["linestyle"] != dashes(0):
            look["markerfacecolor"] = "white"  # A point cannot be dashed.
        error = gain["difference_high"] - gain["difference"] if gain["paired_seeds"] >= MIN_SEEDS else None
        axes.errorbar(seconds, gain["difference"], error, elinewidth=0.8, **look)
        entries.setdefault(strategy, look)
    _draw_guide(axes, 0)
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.xaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=1, subs=[1, 3]))
    axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
    axes.set(xlabel="Ranker time (seconds; log scale above 1)", ylabel="Macro-F1 gain over baseline")
    axes.set_xlim(-0.1, 1.5 * slowest)
    shapes = {f"update size {size}": _MARKER_ONLY | {"marker": shape} for size, shape in markers.items()}
    add_legend(figure, entries | shapes)
    return figure


def class_distribution(dataset: str, classes: pd.DataFrame) -> Figure | None:
    if classes.empty:
        return None
    counts = classes["pool_texts"].to_numpy()
    positions = np.arange(1, counts.size + 1)
    named = counts.size <= _MOST_NAMED_CLASSES
    figure, (axes,) = panels(dataset, height=3 if named else 2.2)
    if named:
        axes.bar(positions, counts, color="0.5")
        axes.set_xticks(positions, [short(label, 20) for label in classes["label"]], rotation=90)
    else:
        axes.stairs(counts, np.append(positions, counts.size + 1) - 0.5, fill=True, color="0.5")
        axes.set_xlim(0.5, counts.size + 0.5)
    axes.set(xlabel="Classes, most frequent first", ylabel="Pool texts")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    if counts.max() > 20 * max(np.median(counts), 1):
        # On a linear axis the long tail would be invisible; symlog still has room for a count of 0.
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        axes.set(ylabel="Pool texts (log scale)", ylim=(0, 2 * counts.max()))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.grid(visible=False, axis="x")
    return figure


def _by_update_size(arms: list[Arm]) -> dict[str, list[Arm]]:
    """Arms by panel title. Agents have no update size, so they are in every panel."""
    sizes = sorted({arm.update_size for arm in arms if arm.update_size is not None})
    groups = {
        f"Update size {size}": [arm for arm in arms if arm.update_size in (size, None)] for size in sizes
    }
    return groups or {"": arms}


def _draw_groups(
    all_axes: list[Axes],
    groups: dict[str, list[Arm]],
    column: str,
    palette: Palette,
    guide: float | None,
    highest_possible: float,
) -> None:
    for axes, (title, arms) in zip(all_axes, groups.items(), strict=True):
        for arm in arms:
            curves = on_common_grid(arm.episodes[0], column)
            # Many bands on top of each other would hide the lines.
            _draw_mean(axes, curves, palette[arm.strategy], min(0.18, 0.7 / len(arms)), highest_possible)
        if guide is not None:
            _draw_guide(axes, guide)
        axes.set(title=title, xlabel=LABELS_AXIS)
    same_scale(all_axes)


def _draw_mean(axes: Axes, curves: pd.DataFrame, look: dict[str, Any], alpha: float, highest: float) -> None:
    labels, values = curves.index.to_numpy(), curves.to_numpy()
    mean = values.mean(axis=1)
    if values.shape[1] >= MIN_SEEDS:
        low, high = np.clip([mean - margin(values), mean + margin(values)], 0, highest)
    else:
        # The t interval of two seeds is 13 times their range, and would flatten every curve.
        low, high = values.min(axis=1), values.max(axis=1)
    if labels.size == 1:
        axes.vlines(labels, low, high, color=look["color"], alpha=0.4)
        axes.plot(labels, mean, marker="o", **look)
    else:
        axes.fill_between(labels, low, high, color=look["color"], alpha=alpha, linewidth=0)
        axes.plot(labels, mean, **look)


def _draw_guide(axes: Axes, level: float) -> None:
    axes.axhline(level, **GUIDE)
    # Alone, a horizontal line gets no margin and can vanish under the frame.
    axes.update_datalim([(0, level)], updatex=False)
    axes.autoscale(axis="y")


def _entries(arms: list[Arm], palette: Palette) -> dict[str, dict[str, Any]]:
    return {arm.strategy: palette[arm.strategy] for arm in arms}
