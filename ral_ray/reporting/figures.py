"""The report's figures. Each is a function of the results that returns a matplotlib figure.

Those that show one dataset take its name, unless there is only one. With no data they raise `NothingToDraw`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, SymmetricalLogLocator

from ral_ray.reporting.agent_figures import reliance, texts_seen, update_sizes
from ral_ray.reporting.arms import Arm, by_setting
from ral_ray.reporting.canvas import (
    GUIDE,
    LABELS_AXIS,
    PLAIN_NUMBERS,
    Palette,
    PaperFigure,
    add_legend,
    dashes,
    heading,
    in_paper_style,
    marker,
    palette_by_title,
    palette_of,
    panels,
    require,
    same_scale,
    short,
)
from ral_ray.reporting.results import Results
from ral_ray.reporting.statistics import MIN_SEEDS, margin, on_common_grid
from ral_ray.reporting.summary_figures import critical_difference, gains
from ral_ray.reporting.tables import F1_SCORES, of_dataset

_MOST_NAMED_CLASSES = 25
_MARKER_ONLY: dict[str, Any] = {"color": "0.3", "linestyle": "none", "markersize": 4.5}


@in_paper_style
def learning_curves(results: Results, dataset: str | None = None) -> PaperFigure:
    """Test F1 against labelled texts, with a row of panels for each setting and update size."""
    require(arms := results.arms[dataset := results.choose(dataset)], "finished trial")
    groups, palette = _by_panel(arms), palette_of(results)
    ceilings = [_ceiling(results, group[0]) for group in groups.values()]
    figure, all_axes = panels(dataset, len(groups) * len(F1_SCORES), height=2.8)
    for column, (score, title) in enumerate(F1_SCORES.items()):
        column_axes = all_axes[column :: len(F1_SCORES)]
        _draw_groups(column_axes, groups, score, palette, [ceiling.get(score) for ceiling in ceilings], 1)
        for axes in column_axes:
            axes.set_ylabel(title)
    add_legend(figure, _entries(arms, palette) | ({"full-data ceiling": GUIDE} if any(ceilings) else {}))
    return figure


@in_paper_style
def class_coverage(results: Results, dataset: str | None = None) -> PaperFigure:
    """Classes with a labelled example against labelled texts."""
    require(arms := results.arms[dataset := results.choose(dataset)], "finished trial")
    groups, palette = _by_panel(arms), palette_of(results)
    classes = len(of_dataset(results.shown["classes"], dataset))
    figure, all_axes = panels(dataset, len(groups))
    guides = [classes or None] * len(groups)
    _draw_groups(all_axes, groups, "classes_covered", palette, guides, classes or np.inf)
    for axes in all_axes:
        axes.set_ylabel("Classes with an example")
        axes.locator_params(axis="y", integer=True, min_n_ticks=1)
    add_legend(figure, _entries(arms, palette) | ({"all classes": GUIDE} if classes else {}))
    return figure


@in_paper_style
def episode_curves(results: Results, dataset: str | None = None) -> PaperFigure:
    """Test F1 against the annotations of all episodes."""
    dataset = results.choose(dataset)
    require(arms := [arm for arm in results.arms[dataset] if len(arm.episodes) > 1], "second episode")
    palette = palette_by_title(results, arms)
    figure, all_axes = panels(dataset, len(F1_SCORES), height=2.8)
    ends = {}
    for axes, (score, title) in zip(all_axes, F1_SCORES.items(), strict=True):
        for arm in arms:
            look = palette[arm.title]
            for episode, rounds in arm.episodes.items():
                # Both are averaged at equal label counts: annotations stand still while texts are reused.
                x, y = (
                    on_common_grid(rounds, name).mean(axis=1).to_numpy() for name in ("annotations", score)
                )
                axes.plot(x, y, marker=marker(episode), markevery=[-1], markersize=4.5, **look)
                ends[f"end of episode {episode}"] = _MARKER_ONLY | {"marker": marker(episode)}
        axes.set(xlabel="Annotations over all episodes", ylabel=title)
    add_legend(figure, {**palette, **ends})
    return figure


@in_paper_style
def cost_against_gain(results: Results, dataset: str | None = None) -> PaperFigure:
    """Each strategy's gain over its baseline, against the time that it took to select its texts."""
    ranking = of_dataset(results.shown["comparison"], dataset := results.choose(dataset))
    require(ranking := ranking.dropna(subset="difference"), "strategy with a baseline")
    figure, (axes,) = panels(dataset)
    arms = {(arm.setting, arm.strategy): arm for arm in results.arms[dataset]}
    palette = palette_by_title(results, list(arms.values()))
    markers = {size: marker(index) for index, size in enumerate(sorted(set(ranking["update_size"].dropna())))}
    entries: dict[str, dict[str, Any]] = {}
    for row in ranking.to_dict("records"):
        title = arms[row["setting"], row["strategy"]].title
        look: dict[str, Any] = {**_MARKER_ONLY, "color": palette[title]["color"]}
        look["marker"] = markers.get(row["update_size"], "D")
        if palette[title]["linestyle"] != dashes(0):
            look["markerfacecolor"] = "white"  # A point cannot be dashed.
        error = row["difference_high"] - row["difference"] if row["paired_seeds"] >= MIN_SEEDS else None
        axes.errorbar(row["select_seconds"], row["difference"], error, elinewidth=0.8, **look)
        entries.setdefault(title, look)
    _draw_guide(axes, 0)
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.xaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=1, subs=[1, 3]))
    axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
    axes.set(xlabel="Selection time (seconds; log scale above 1)", ylabel="Macro-F1 gain over baseline")
    axes.set_xlim(-0.1, 1.5 * max(1, ranking["select_seconds"].max()))
    shapes = {f"update size {size}": _MARKER_ONLY | {"marker": shape} for size, shape in markers.items()}
    add_legend(figure, entries | shapes)
    return figure


@in_paper_style
def class_distribution(results: Results, dataset: str | None = None) -> PaperFigure:
    """Pool texts per class."""
    require(classes := of_dataset(results.shown["classes"], dataset := results.choose(dataset)), "classes")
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


# By the start of their files' names.
OF_RUN = {"gains": gains, "ranks": critical_difference}
OF_DATASET = {
    "curves": learning_curves,
    "updates": update_sizes,
    "seen": texts_seen,
    "reliance": reliance,
    "episodes": episode_curves,
    "cost": cost_against_gain,
    "classes": class_distribution,
    "coverage": class_coverage,
}


def _by_panel(arms: list[Arm]) -> dict[tuple[str, str], list[Arm]]:
    """By setting and update size. Agents have no update size, so they are in every panel of their setting."""
    groups = {}
    for setting, rivals in by_setting(arms).items():
        for size in sorted({arm.update_size for arm in rivals if arm.update_size}) or [0]:
            shown = [arm for arm in rivals if arm.update_size in (size, None)]
            groups[setting, f"Update size {size}" if size else ""] = shown
    return groups


def _ceiling(results: Results, arm: Arm) -> dict[str, Any]:
    """Its setting may name only some of the grid's keys."""
    cell = results.part("setting", arm.setting).cell
    rows = of_dataset(results.shown["ceilings"], arm.dataset).to_dict("records")
    return next(
        (row for row in rows if results.part("setting", row["setting"]).cell.items() <= cell.items()), {}
    )


def _draw_groups(
    all_axes: list[Axes],
    groups: dict[tuple[str, str], list[Arm]],
    column: str,
    palette: Palette,
    guides: Sequence[float | None],
    highest_possible: float,
) -> None:
    for axes, (title, arms), guide in zip(all_axes, groups.items(), guides, strict=True):
        for arm in arms:
            curves = on_common_grid(arm.episodes[0], column)
            # Many bands on top of each other would hide the lines.
            _draw_mean(axes, curves, palette[arm.strategy], min(0.18, 0.7 / len(arms)), highest_possible)
        if guide is not None:
            _draw_guide(axes, guide)
        axes.set(title=heading(*title), xlabel=LABELS_AXIS)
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
