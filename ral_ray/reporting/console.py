"""The short ranking that ends a run in the terminal."""

import pandas as pd
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ral_ray.reporting import wording
from ral_ray.reporting.results import Results
from ral_ray.reporting.statistics import CONFIDENCE
from ral_ray.reporting.summary import headlines
from ral_ray.reporting.tables import of_dataset

_VERDICT_STYLES = {"better": "green", "worse": "red"}


def results_table(results: Results) -> RenderableType:
    """Names are wrapped in `Text`, in which Rich reads no markup."""
    ranking, ceilings = results.shown["comparison"], results.shown["ceilings"]
    parts: list[RenderableType] = []
    for dataset in results.arms:
        for setting, rows in of_dataset(ranking, dataset).groupby("setting", sort=False):
            parts.append(_ranking(wording.place(dataset, setting), rows))
        for ceiling in of_dataset(ceilings, dataset).to_dict("records"):
            scores = f"macro-F1 {ceiling['macro_f1']:.3f}, micro-F1 {ceiling['micro_f1']:.3f}"
            parts.append(Text(f"{wording.place(dataset, ceiling['setting'])}: full-data ceiling, {scores}"))
    if not parts:
        parts.append(Text("No trial has finished."))
    if not ranking.empty:
        key = f"(n) is the update size; ± is a {CONFIDENCE:.0%} interval over paired seeds.\n"
        parts.append(Text(key + "Verdicts are corrected for the number of comparisons.", style="dim"))
        parts += map(Text, headlines(results))
    if unfinished := len(results.shown["unfinished"]):
        count = f"Unfinished and left out: {unfinished} of {len(results.trials)} trials, named in the report."
        parts.append(Text(count, style="yellow"))
    return Group(*parts)


def _ranking(name: str, ranking: pd.DataFrame) -> Table:
    fewest, most = ranking["seeds"].min(), ranking["seeds"].max()
    seeds = (f"{fewest} to " if fewest < most else "") + wording.counted(most, "seed")
    title = Text(f"{name}: final test macro-F1, {seeds}", style="bold")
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
            Text(wording.strategy(row)),
            wording.number(row["macro_f1"], ".3f"),
            Text(wording.baseline(row)),
            wording.difference(row),
            Text(row["verdict_holm"], style=_VERDICT_STYLES.get(row["verdict_holm"], "")),
        )
    return table
