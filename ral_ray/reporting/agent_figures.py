"""Figures of what the agents did. Each function returns None where it has no data."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ral_ray.reporting.arms import Arm
from ral_ray.reporting.canvas import (
    GUIDE,
    LABELS_AXIS,
    PLAIN_NUMBERS,
    Palette,
    add_legend,
    dashes,
    make_palette,
    panels,
    same_scale,
    short,
)
from ral_ray.reporting.statistics import on_common_grid


def update_sizes(dataset: str, agents: list[Arm], palette: Palette) -> Figure | None:
    if not agents:
        return None
    figure, (over_time, spread) = panels(dataset, 2)
    sizes = pd.concat([agent.updates["added"] for agent in agents]).astype(int)
    bin_width = (sizes.max() - sizes.min()) // 25 + 1
    edges = np.arange(sizes.min(), sizes.max() + bin_width + 1, bin_width) - 0.5
    for agent in agents:
        updates = agent.updates.sort_values("labels", kind="stable")[["labels", "added"]].astype(float)
        labels, added, look = updates["labels"], updates["added"], palette[agent.strategy]
        over_time.plot(labels, added, ".", color=look["color"], markersize=4, alpha=0.4, markeredgewidth=0)
        # The budget cuts the last update short, which would look like a late change of policy.
        trend = (
            updates[labels < labels.max()].rolling(5 * len(agent.scores), center=True, min_periods=1).mean()
        )
        over_time.plot(trend["labels"], trend["added"], **look)
        spread.stairs(100 * np.histogram(added, edges)[0] / added.size, edges, linewidth=1.3, **look)
    over_time.set(xlabel=LABELS_AXIS, ylabel="Texts in the update", ylim=(0, 1.08 * sizes.max()))
    spread.set(xlabel="Texts in the update", ylabel="Updates (%)")
    add_legend(figure, {agent.strategy: palette[agent.strategy] for agent in agents})
    return figure


def texts_seen(dataset: str, agents: list[Arm], palette: Palette) -> Figure | None:
    agents = [agent for agent in agents if agent.rounds["seen"].notna().any()]
    if not agents:
        return None
    figure, all_axes = panels(dataset, len(agents), columns=2 if len(agents) == 4 else 3, height=2.1)
    entries: dict[str, dict[str, Any]] = {}
    for axes, agent in zip(all_axes, agents, strict=True):
        for episode, rounds in agent.episodes.items():
            seen = on_common_grid(rounds.fillna({"seen": 0}), "seen").mean(axis=1)
            colour = palette[agent.strategy]["color"]
            axes.plot(seen, seen.index - seen.index[0], color=colour, linestyle=dashes(episode))
            entries[f"episode {episode}"] = {"color": "0.2", "linestyle": dashes(episode)}
        axes.axline((0, 0), slope=1, **GUIDE)
        axes.set(title=short(agent.name, 30), xlabel="Texts seen", ylabel="Texts accepted")
        axes.locator_params(axis="x", nbins=4)
        axes.yaxis.set_major_formatter(PLAIN_NUMBERS)
    same_scale(all_axes)  # not in texts seen, where agents differ fiftyfold
    add_legend(figure, entries | {"every text accepted": GUIDE})
    return figure


def reliance(dataset: str, shares: pd.DataFrame) -> Figure | None:
    if shares.empty:
        return None
    by_strategy, palette = shares.groupby("strategy"), make_palette(shares["ranker"])
    figure, all_axes = panels(dataset, by_strategy.ngroups, columns=3, height=2.1)
    for axes, (strategy, rows) in zip(all_axes, by_strategy, strict=True):
        for ranker, curve in rows.groupby("ranker"):
            axes.plot(curve["labels"], 100 * curve["share"], marker=".", markersize=3, **palette[ranker])
        axes.set(title=short(strategy, 30), xlabel=LABELS_AXIS, ylabel="Reliance (%)", ylim=(-3, 103))
    add_legend(figure, {ranker: palette[ranker] for ranker in sorted(set(shares["ranker"]))})
    return figure
