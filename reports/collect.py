"""Copies the study's small tables and figures from its runs, and draws the README's figure.

python reports/collect.py RUNS
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

import ral_ray
from ral_ray.experiment.folder import MANIFEST
from ral_ray.reporting.canvas import LABELS_AXIS, add_legend, make_palette, panels, paper_style, render
from ral_ray.reporting.statistics import estimate, holm

HERE = Path(__file__).parent
TABLES = {"claims": ["comparison", "pairwise", "episodes", "ceilings"]}
FIGURES = {"claims": ["curves-*.png", "episodes-*.png"]}
HEADLINE = ["ral-plus", "badge", "typiclust", "random"]


def copy(run, folder):
    folder.mkdir(exist_ok=True)
    for name in TABLES[run.name]:
        table = pd.read_csv(run / "tables" / f"{name}.csv")
        if name == "pairwise":
            table = table[table.measure == "macro_f1"]
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.5g")
    for pattern in FIGURES.get(run.name, []):
        for figure in (run / "figures").glob(pattern):
            shutil.copy(figure, folder)


def headline(curves):
    palette = make_palette(curves.strategy[curves.strategy.isin(HEADLINE)])
    by_dataset = curves.groupby("dataset")
    figure, all_axes = panels(
        "Test macro-F1, mean of five seeds, updates of 100", by_dataset.ngroups, columns=3, height=1.9
    )
    for axes, (dataset, rows) in zip(all_axes, by_dataset, strict=True):
        for strategy in HEADLINE:
            seeds = rows[rows.strategy == strategy].pivot(index="labels", columns="seed", values="macro_f1")
            axes.plot(seeds.interpolate("index").mean(axis=1), **palette[strategy])
        axes.set(title=dataset, xlabel=LABELS_AXIS)
    add_legend(figure, {strategy: palette[strategy] for strategy in HEADLINE})
    return render(figure)["png"]


def summary(comparison):
    """Over the corpora, each of which counts once. `lead` is by how much the area of `plus-100` is larger."""
    areas, rows = comparison.pivot(index="dataset", columns="strategy", values="area"), []
    for strategy, own in comparison.groupby("strategy"):
        leads = (areas["plus-100"] - areas[strategy]).dropna()
        lead, verdicts = estimate(leads), own.verdict.value_counts()
        rows.append(
            {"strategy": strategy, "corpora": len(own), **own[["macro_f1", "area"]].mean()}
            | {"labels_saved": gmean(own.labels_saved), "reaches_random": own.labels_saved.count()}
            | {verdict: verdicts.get(verdict, 0) for verdict in ("better", "worse")}
            | lead.columns("lead")
            | {"corpora_led": (leads > 0).sum(), "p_value": lead.p_value if leads.any() else None}
        )
    table = pd.DataFrame(rows).sort_values("area", ascending=False)
    return table.assign(p_holm=holm(table.p_value))


def study(folder):
    runs = [ral_ray.load(manifest.parent) for manifest in sorted(folder.glob(f"*/{MANIFEST}"))]
    tables = {name: pd.concat(run.tables[name] for run in runs) for name in ("comparison", "datasets")}
    for name, table in (tables | {"summary": summary(tables["comparison"])}).items():
        table.to_csv(HERE / "study" / f"{name}.csv", index=False, float_format="%.5g")
    curves = pd.concat(run.curves for run in runs).query("strategy != 'ral-plus'")
    with paper_style():  # at the baselines' update size
        (HERE / "curves.png").write_bytes(headline(curves.replace({"strategy": {"plus-100": "ral-plus"}})))


def main(runs):
    """Of the runs that are there."""
    if (runs / "study").is_dir():
        study(runs / "study")
    for name in TABLES:
        if (runs / name).is_dir():
            copy(runs / name, HERE / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
