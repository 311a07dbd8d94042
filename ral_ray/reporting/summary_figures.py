"""The figures that say who wins, over all datasets."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from ral_ray.reporting import wording
from ral_ray.reporting.canvas import (
    GUIDE,
    PAGE_WIDTH,
    PaperFigure,
    add_legend,
    heading,
    in_paper_style,
    palette_of,
    panels,
    require,
    short,
)
from ral_ray.reporting.results import Results
from ral_ray.reporting.statistics import ALPHA, MIN_SEEDS
from ral_ray.reporting.summary import Overview, overviews

_ROW_HEIGHT = 0.15  # inches
_POINT: dict[str, Any] = {"marker": "o", "markersize": 4.5, "linestyle": "none"}
_BASELINE: dict[str, Any] = {"marker": "|", "markersize": 7, "linestyle": "none", "color": "black"}


@in_paper_style
def gains(results: Results) -> PaperFigure:
    """Each strategy's gain over its baseline in each dataset and setting; with no baselines, its macro-F1."""
    require(ranking := results.shown["comparison"], "finished trial")
    paired = ranking["difference"].notna().any()
    names = list(dict.fromkeys(name for overview in overviews(results) for name in overview.rows))
    groups = ranking.groupby(["dataset", "setting"], sort=False)
    most = 3 if results.parts else 5  # grid values make long titles
    columns = -(-groups.ngroups // -(-groups.ngroups // most))
    title = "Final macro-F1 minus the baseline's" if paired else "Final test macro-F1"
    titles = [heading(*place, length=90 // max(columns, 2)) for place, _ in groups]
    height = _ROW_HEIGHT * (len(names) + max(each.count("\n") for each in titles)) + 0.55
    figure, all_axes = panels(title, groups.ngroups, columns, height)
    palette = palette_of(results)
    for index, (axes, (_, rows)) in enumerate(zip(all_axes, groups, strict=True)):
        for row in rows.to_dict("records"):
            _draw_point(
                axes, row, names.index(wording.strategy(row)), paired, palette[row["strategy"]]["color"]
            )
        if paired:
            axes.axvline(0, **GUIDE)
        shown = range(0 if index % columns else len(names))
        axes.set_yticks(shown, [short(names[position], 36) for position in shown])
        axes.set(title=titles[index], ylim=(len(names) - 0.4, -0.6))
        axes.locator_params(axis="x", nbins=3 if columns > 2 else 5, integer=False, min_n_ticks=2)
        axes.grid(visible=False, axis="y")
    if paired:
        dot = _POINT | {"color": "0.3"}
        hollow = dot | {"markerfacecolor": "white"}
        add_legend(figure, {"clear after correction": dot, "not clear": hollow, "baseline": _BASELINE})
    return figure


@in_paper_style
def critical_difference(results: Results) -> PaperFigure:
    """Mean ranks over the datasets. A bar joins the strategies that the ranks cannot tell apart."""
    require(ranked := [each for each in overviews(results) if each.ranks], "two strategies on two datasets")
    lines = max(
        -(-len(each.ranks) // 2) + len(_cliques(each)) / 2 + each.condition.count("=") for each in ranked
    )
    figure, all_axes = panels("Mean rank by final macro-F1", len(ranked), 1, _ROW_HEIGHT * lines + 0.7)
    figure.set_figwidth(PAGE_WIDTH)
    for axes, overview in zip(all_axes, ranked, strict=True):
        _draw_ranks(axes, overview, palette_of(results))
    return figure


def _draw_point(axes: Axes, row: Mapping[str, Any], position: int, paired: bool, colour: str) -> None:
    column, seeds = ("difference", row["paired_seeds"]) if paired else ("macro_f1", row["seeds"])
    if paired and row["verdict"] == "baseline":
        axes.plot(0, position, **_BASELINE)
        return
    if pd.isna(row[column]):
        look: dict[str, Any] = {"va": "center", "color": "0.45", "bbox": {"color": "white", "pad": 0}}
        axes.text(0.03, position, "no baseline", transform=axes.get_yaxis_transform(), fontsize=7, **look)
        return
    error = row[f"{column}_high"] - row[column] if seeds >= MIN_SEEDS else None
    face = colour if not paired or row["verdict_holm"] in ("better", "worse") else "white"
    axes.errorbar(
        row[column], position, xerr=error, color=colour, markerfacecolor=face, elinewidth=1, **_POINT
    )


def _cliques(overview: Overview) -> list[tuple[float, float]]:
    """The ends of the longest stretches of ranks that are within the critical difference."""
    first = next(iter(overview.ranks.values()))
    ranks = [row["mean_rank"] for row in overview.ranks.values()]
    if first["p_value"] >= ALPHA:
        return [(ranks[0], ranks[-1])]
    starts: dict[int, int] = {}
    for start, rank in enumerate(ranks):
        starts.setdefault(sum(other - rank < first["critical_difference"] for other in ranks) - 1, start)
    return [(ranks[start], ranks[end]) for end, start in starts.items() if start < end]


def _draw_ranks(axes: Axes, overview: Overview, palette: Mapping[str, dict[str, Any]]) -> None:
    """Ranks run along the top; the better half is named on the left, and the other on the right."""
    count, cliques = len(overview.ranks), _cliques(overview)
    half, top = -(-count // 2), len(cliques) / 2 + 1
    for position, (name, row) in enumerate(overview.ranks.items()):
        rank, left = row["mean_rank"], position < half
        edge, depth = (1, top + position) if left else (count, top + count - 1 - position)
        colour = palette[row["strategy"]]["color"]
        axes.plot([rank, rank, edge], [0, depth, depth], color=colour, linewidth=0.9, clip_on=False)
        axes.annotate(
            f"{short(name, 30)}  {rank:.1f}" if left else f"{rank:.1f}  {short(name, 30)}",
            (edge, depth),
            (-4 if left else 4, 0),
            textcoords="offset points",
            ha="right" if left else "left",
            va="center",
        )
    for position, ends in enumerate(cliques, 1):
        axes.plot(
            ends, [position / 2] * 2, color="black", linewidth=2.5, solid_capstyle="round", clip_on=False
        )
    test = f"{row['datasets']} datasets; critical difference {row['critical_difference']:.1f}"
    axes.set(xlim=(1, count), ylim=(top + half - 0.5, 0), yticks=[], title=heading(overview.condition, test))
    axes.locator_params(axis="x", nbins=min(count, 15), integer=True)
    axes.xaxis.tick_top()
    axes.grid(visible=False)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
