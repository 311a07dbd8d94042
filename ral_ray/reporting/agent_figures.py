"""Figures of what the agents did."""

from typing import Any

import numpy as np
import pandas as pd

from ral_ray.reporting.arms import Arm
from ral_ray.reporting.canvas import (
    GUIDE,
    LABELS_AXIS,
    PLAIN_NUMBERS,
    PaperFigure,
    add_legend,
    dashes,
    heading,
    in_paper_style,
    make_palette,
    palette_by_title,
    panels,
    require,
    same_scale,
)
from ral_ray.reporting.results import Results
from ral_ray.reporting.statistics import on_common_grid
from ral_ray.reporting.tables import of_dataset


@in_paper_style
def update_sizes(results: Results, dataset: str | None = None) -> PaperFigure:
    """How many texts the agents added between two trainings."""
    agents = _agents(results, dataset := results.choose(dataset))
    require(agents, "agent")
    palette = palette_by_title(results, agents)
    figure, (over_time, spread) = panels(dataset, 2)
    sizes = pd.concat([agent.updates["added"] for agent in agents]).astype(int)
    bin_width = (sizes.max() - sizes.min()) // 25 + 1
    edges = np.arange(sizes.min(), sizes.max() + bin_width + 1, bin_width) - 0.5
    for agent in agents:
        updates = agent.updates.sort_values("labels", kind="stable")[["labels", "added"]].astype(float)
        labels, added, look = updates["labels"], updates["added"], palette[agent.title]
        over_time.plot(labels, added, ".", color=look["color"], markersize=4, alpha=0.4, markeredgewidth=0)
        # The budget cuts the last update short, which would look like a late change of policy.
        trend = (
            updates[labels < labels.max()].rolling(5 * len(agent.scores), center=True, min_periods=1).mean()
        )
        over_time.plot(trend["labels"], trend["added"], **look)
        spread.stairs(100 * np.histogram(added, edges)[0] / added.size, edges, linewidth=1.3, **look)
    over_time.set(xlabel=LABELS_AXIS, ylabel="Texts in the update", ylim=(0, 1.08 * sizes.max()))
    spread.set(xlabel="Texts in the update", ylabel="Updates (%)")
    add_legend(figure, palette)
    return figure


@in_paper_style
def texts_seen(results: Results, dataset: str | None = None) -> PaperFigure:
    """The texts that each agent accepted, against those that it was shown."""
    agents = _agents(results, dataset := results.choose(dataset))
    require(agents := [agent for agent in agents if agent.rounds["seen"].any()], "agent that is shown texts")
    palette = palette_by_title(results, agents)
    figure, all_axes = panels(dataset, len(agents), columns=2 if len(agents) == 4 else 3, height=2.1)
    entries: dict[str, dict[str, Any]] = {}
    for axes, agent in zip(all_axes, agents, strict=True):
        for episode, rounds in agent.episodes.items():
            seen = on_common_grid(rounds.fillna({"seen": 0}), "seen").mean(axis=1)
            colour = palette[agent.title]["color"]
            axes.plot(seen, seen.index - seen.index[0], color=colour, linestyle=dashes(episode))
            entries[f"episode {episode}"] = {"color": "0.2", "linestyle": dashes(episode)}
        axes.axline((0, 0), slope=1, **GUIDE)
        axes.set(
            title=heading(agent.name, agent.setting, length=30), xlabel="Texts seen", ylabel="Texts accepted"
        )
        axes.locator_params(axis="x", nbins=4)
        axes.yaxis.set_major_formatter(PLAIN_NUMBERS)
    same_scale(all_axes)  # not in texts seen, where agents differ fiftyfold
    add_legend(figure, entries | {"every text accepted": GUIDE})
    return figure


@in_paper_style
def reliance(results: Results, dataset: str | None = None) -> PaperFigure:
    """Each input's share in the choices of `ral-plus`."""
    require(shares := of_dataset(results.shown["reliance"], dataset := results.choose(dataset)), "ral-plus")
    by_strategy, palette = shares.groupby(["strategy", "setting"]), make_palette(shares["ranker"])
    figure, all_axes = panels(dataset, by_strategy.ngroups, columns=3, height=2.1)
    for axes, (names, rows) in zip(all_axes, by_strategy, strict=True):
        for ranker, curve in rows.groupby("ranker"):
            axes.plot(curve["labels"], 100 * curve["share"], marker=".", markersize=3, **palette[ranker])
        axes.set(title=heading(*names, length=30), xlabel=LABELS_AXIS, ylabel="Reliance (%)", ylim=(-3, 103))
    add_legend(figure, {ranker: palette[ranker] for ranker in sorted(set(shares["ranker"]))})
    return figure


def _agents(results: Results, dataset: str) -> list[Arm]:
    return [arm for arm in results.arms[dataset] if arm.is_agent and not arm.updates.empty]
