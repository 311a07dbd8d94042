"""The short ranking that ends a run in the terminal."""

import pandas as pd
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ral_ray.reporting import cells
from ral_ray.reporting.arms import find_arms
from ral_ray.reporting.comparison import ranking_table
from ral_ray.reporting.results import Results
from ral_ray.reporting.statistics import CONFIDENCE
from ral_ray.reporting.tables import ceiling_table, of_dataset, unfinished_table

_VERDICT_STYLES = {"better": "green", "worse": "red"}


def results_table(results: Results) -> RenderableType:
    """Names are wrapped in `Text`, in which Rich reads no markup."""
    arms = find_arms(results)
    ranking, ceilings = ranking_table(arms), ceiling_table(results)
    parts: list[RenderableType] = []
    for dataset, rivals in arms.items():
        name = cells.printable(dataset)
        if rivals:
            parts.append(_ranking(name, of_dataset(ranking, dataset)))
        for ceiling in of_dataset(ceilings, dataset).to_dict("records"):
            scores = f"macro-F1 {ceiling['macro_f1']:.3f}, micro-F1 {ceiling['micro_f1']:.3f}"
            parts.append(Text(f"{name}: full-data ceiling, {scores}"))
    if not parts:
        parts.append(Text("No trial has finished."))
    if not ranking.empty:
        key = f"(n) is the update size; ± is a {CONFIDENCE:.0%} interval over paired seeds."
        parts.append(Text(key, style="dim"))
    if unfinished := len(unfinished_table(results)):
        count = f"Unfinished and left out: {unfinished} of {len(results.trials)} trials, named in the report."
        parts.append(Text(count, style="yellow"))
    return Group(*parts)


def _ranking(name: str, ranking: pd.DataFrame) -> Table:
    fewest, most = ranking["seeds"].min(), ranking["seeds"].max()
    seeds = f"{fewest} to {most}" if fewest < most else str(most)
    title = Text(f"{name}: final test macro-F1, {seeds} seed{'s' * int(most > 1)}", style="bold")
    table = Table(
        title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False
    )
    table.add_column("Strategy", overflow="fold")
    table.add_column("F1", no_wrap=True)
    table.add_column("Against", overflow="fold")
    table.add_column("Difference", no_wrap=True)
    table.add_column("Verdict", no_wrap=True)
    for row in ranking.to_dict("records"):
        table.add_row(
            Text(cells.arm_name(row["strategy"], row["update_size"])),
            cells.number(row["macro_f1"], ".3f"),
            Text(cells.arm_name(row["baseline"], row["baseline_update_size"])),
            cells.difference(row),
            Text(row["verdict"], style=_VERDICT_STYLES.get(row["verdict"], "")),
        )
    return table
