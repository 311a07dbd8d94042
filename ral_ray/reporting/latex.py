"""The rankings as `tabular` environments, for `\\input` into a paper that loads `booktabs`."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from ral_ray.reporting import wording
from ral_ray.reporting.results import Results
from ral_ray.reporting.statistics import CONFIDENCE
from ral_ray.reporting.summary import overviews

_MARKS = {"better": r"$^{\uparrow}$", "worse": r"$^{\downarrow}$"}
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", wording.MISSING: "--"}
    # At the start of a row, these would be read as options of the line break before it.
    | {"[": "{[}", "*": "{*}"}
)
_LEGEND = f"""% Needs \\usepackage{{booktabs}}.
% Final test scores: the mean over seeds, and half its {CONFIDENCE:.0%} interval. Bold is the highest mean.
% An arrow is a clear difference from the baseline (paired t test with Holm's correction).
"""

Rows = list[list[str]]


def ranking(rows: pd.DataFrame) -> str:
    """One dataset's rows of the ranking."""
    accuracy = ["accuracy"] if "accuracy" in rows.dropna(axis=1) else []
    headings = [
        "Strategy",
        "Macro-F1",
        "Micro-F1",
        *map(str.title, accuracy),
        "Baseline",
        "Difference",
        "$p$",
    ]
    blocks = {
        setting: [
            [
                _text(wording.strategy(row)),
                _score(row),
                *(_text(wording.with_margin(row, score)) for score in ("micro_f1", *accuracy)),
                _text(wording.baseline(row)),
                _text(wording.difference(row)).replace("-0.", "$-$0."),
                _text(wording.p_value(row["p_holm"])),
            ]
            for row in block.to_dict("records")
        ]
        for setting, block in rows.groupby("setting", sort=False)
    }
    return _tabular("lrr" + "r" * len(accuracy) + "lrr", headings, blocks)


def overview(results: Results) -> str:
    """Macro-F1 with a column per dataset."""
    datasets = list(results.comparison["dataset"].unique())
    blocks: dict[str, Rows] = {}
    ranked = not results.shown["ranks"].empty
    for condition, _, arms, ranks in overviews(results):
        blocks[condition] = []
        for name, own in arms.items():
            scores = {results.part("dataset", dataset).plain: _score(row) for dataset, row in own.items()}
            rank = [f"{ranks[name]['mean_rank']:.1f}" if name in ranks else "--"] * ranked
            blocks[condition].append([_text(name), *(scores.get(each, "--") for each in datasets), *rank])
    headings = ["Strategy", *map(_text, datasets), *["Mean rank"] * ranked]
    return _tabular("l" + "r" * (len(headings) - 1), headings, blocks)


def _text(text: str) -> str:
    return wording.printable(text).translate(_ESCAPES)


def _score(row: Mapping[str, Any]) -> str:
    mean, sign, margin = wording.with_margin(row, "macro_f1").partition(" ± ")
    mean = rf"\textbf{{{mean}}}" if row["rank"] == 1 else mean
    mark = _MARKS.get(row["verdict_holm"], "")
    # The arrow takes no room, so that the digits stay in their columns.
    return mean + (rf"{{\scriptsize$\pm${margin}}}" if sign else "") + (rf"\rlap{{{mark}}}" if mark else "")


def _tabular(alignment: str, headings: Iterable[str], blocks: dict[str, Rows]) -> str:
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", " & ".join(headings) + r" \\"]
    for title, rows in blocks.items():
        lines.append(r"\midrule")
        if title:
            lines.append(rf"\multicolumn{{{len(alignment)}}}{{l}}{{\emph{{{_text(title)}}}}} \\")
        lines += [" & ".join(cells) + r" \\" for cells in rows]
    return _LEGEND + "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
