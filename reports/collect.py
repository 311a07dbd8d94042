"""Copies the study's small tables and figures from its runs, and draws the README's figure.

python reports/collect.py RUNS
"""

import shutil
import sys
from pathlib import Path

import pandas as pd

from ral_ray.reporting.canvas import LABELS_AXIS, add_legend, make_palette, panels, paper_style, render

HERE = Path(__file__).parent
TABLES = {
    "study": ["comparison", "pairwise", "datasets"],
    "plus-no-validation": ["comparison"],
    "plus-other-model": ["comparison"],
    "claims": ["comparison", "pairwise", "episodes", "ceilings"],
}
FIGURES = {"study": ["reliance-*.png"], "claims": ["curves-*.png", "episodes-*.png"]}
HEADLINE = ["ral-plus", "ral", "uncertainty", "random"]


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
    figure, all_axes = panels("Test macro-F1, mean of five seeds", by_dataset.ngroups, columns=3, height=1.9)
    for axes, (dataset, rows) in zip(all_axes, by_dataset, strict=True):
        for strategy in HEADLINE:
            seeds = rows[rows.strategy == strategy].pivot(index="labels", columns="seed", values="macro_f1")
            axes.plot(seeds.interpolate("index").mean(axis=1), **palette[strategy])
        axes.set(title=dataset, xlabel=LABELS_AXIS)
    add_legend(figure, {strategy: palette[strategy] for strategy in HEADLINE})
    return render(figure)["png"]


def main(runs):
    for name in TABLES:
        copy(runs / name, HERE / name)
    with paper_style():
        (HERE / "curves.png").write_bytes(headline(pd.read_csv(runs / "study" / "curves.csv")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
