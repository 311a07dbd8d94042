"""The ranking of each dataset's arms, the differences between all of them, and their ranks over datasets."""

import math
from itertools import combinations
from typing import Any

import pandas as pd

from ral_ray.reporting.arms import ARM_KEYS, TIMES, Arm, baseline_of, by_setting
from ral_ray.reporting.measurements import Measurements
from ral_ray.reporting.statistics import (
    TOO_FEW,
    UNCLEAR,
    MeanInterval,
    estimate,
    holm,
    labels_saved,
    mean_ranks,
    more_seeds,
    paired_difference,
    verdict,
)

MEASURES = ("macro_f1", "micro_f1", "area")
NOT_REACHED = "not reached"

_RANKING_COLUMNS = [
    *ARM_KEYS,
    *["rank", "seeds", "labels", "mean_update"],
    *[column for measure in MEASURES for column in MeanInterval().columns(measure)],
    *["baseline", "baseline_update_size", "paired_seeds", *MeanInterval().columns("difference"), "verdict"],
    *["labels_saved", "labels_saved_note", "optimiser_steps", "validation_labels"],
    *["p_value", "p_holm", "verdict_holm", "more_seeds", *TIMES, "devices"],
]

Row = dict[str, Any]


def ranking_table(arms: dict[str, list[Arm]]) -> pd.DataFrame:
    """A row per arm, best first within its dataset and setting. It has its columns even with no rows."""
    rows: list[Row] = []
    for dataset_arms in arms.values():
        groups = by_setting(dataset_arms).values()
        family = [_ranking_row(arm, rivals) for rivals in groups for arm in _best_first(rivals)]
        tests = [row for row in family if "estimate" in row]
        _correct(tests)
        for row in tests:
            if row["verdict_holm"] in (UNCLEAR, TOO_FEW):
                row["more_seeds"] = more_seeds(row["estimate"], len(tests))
        rows += family
    accuracy = [*MeanInterval().columns("accuracy")] if any("accuracy" in row for row in rows) else []
    table = pd.DataFrame(rows, columns=_RANKING_COLUMNS + accuracy).astype({"macro_f1": float})
    table["rank"] = table.groupby(["dataset", "setting"])["macro_f1"].rank(method="min", ascending=False)
    counts = ["update_size", "rank", "baseline_update_size", "paired_seeds", "more_seeds"]
    return table.astype(dict.fromkeys(counts, "Int64"))


def pairwise_table(arms: dict[str, list[Arm]]) -> pd.DataFrame:
    """A row per pair of arms and measure: the higher-ranked arm minus the other."""
    rows: list[Row] = []
    for dataset_arms in arms.values():
        family = [
            {
                **first.keys,
                "other_strategy": second.strategy,
                "other_update_size": second.update_size,
                "measure": measure,
                **_difference_columns(first, second, measure),
            }
            for rivals in by_setting(dataset_arms).values()
            for first, second in combinations(_best_first(rivals), 2)
            for measure in MEASURES
            if measure != "area" or (first.has_one_curve and second.has_one_curve)
        ]
        for measure in MEASURES:
            _correct([row for row in family if row["measure"] == measure])
        rows += family
    return table_of(rows).drop(columns="estimate", errors="ignore")


def rank_table(measured: Measurements, ranking: pd.DataFrame) -> pd.DataFrame:
    """Mean ranks by final macro-F1, best first, of the arms that finished on all datasets of a condition."""
    rows = []
    for condition, group in by_condition(measured, ranking).items():
        arms = group.groupby(["strategy", "update_size"], dropna=False)
        complete = {arm: own for arm, own in arms if len(own) == group["dataset"].nunique() > 1}
        if len(complete) < 2:
            continue
        scores = pd.DataFrame([own.set_index("dataset")["macro_f1"] for own in complete.values()])
        ranks, p_value, critical = mean_ranks(scores.reset_index(drop=True).T)
        for position, rank in ranks.sort_values(kind="stable").items():
            strategy, size = list(complete)[position]
            row = {"condition": condition, "strategy": strategy, "update_size": size, "mean_rank": rank}
            rows.append(
                row | {"datasets": scores.shape[1], "p_value": p_value, "critical_difference": critical}
            )
    return table_of(rows)


def by_condition(measured: Measurements, ranking: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Without a grid there is one condition, whose name is empty."""
    names = pd.Series(map(measured.condition, ranking["dataset"], ranking["setting"]), ranking.index, object)
    return dict(iter(ranking.groupby(names, sort=False)))


def table_of(rows: list[Row]) -> pd.DataFrame:
    """Keeps update sizes whole numbers beside the agents' missing ones."""
    table = pd.DataFrame(rows)
    return table.astype({column: "Int64" for column in table if column.endswith("update_size")})


def _best_first(arms: list[Arm]) -> list[Arm]:
    return sorted(arms, key=lambda arm: -estimate(arm.scores["macro_f1"]).mean)


def _ranking_row(arm: Arm, rivals: list[Arm]) -> Row:
    row: Row = {**arm.keys, "seeds": len(arm.scores), "mean_update": arm.mean_update}
    for measure in (*MEASURES, *arm.scores.dropna(axis=1).columns.intersection(["accuracy"])):
        row |= estimate(arm.scores[measure]).columns(measure)
    for cost in ("labels", "optimiser_steps", "validation_labels", *TIMES):
        row[cost] = arm.scores[cost].astype(float).mean()
    row["devices"] = ", ".join(sorted(set(arm.rounds["device"]) - {""}))
    baseline = baseline_of(arm, rivals)
    if baseline is None or baseline is arm:
        return row | dict.fromkeys(["verdict", "verdict_holm"], "baseline" if baseline else "no baseline")
    row |= {"baseline": baseline.strategy, "baseline_update_size": baseline.update_size}
    return row | _difference_columns(arm, baseline, "macro_f1") | _saving_columns(arm, baseline)


def _difference_columns(first: Arm, second: Arm, measure: str) -> Row:
    difference = paired_difference(first.scores[measure], second.scores[measure])
    return {
        "estimate": difference,
        "paired_seeds": difference.seeds,
        **difference.columns("difference"),
        "verdict": verdict(difference.mean, p_value := difference.p_value),
        "p_value": p_value,
    }


def _correct(family: list[Row]) -> None:
    for row, corrected in zip(family, holm([row["p_value"] for row in family]), strict=True):
        row |= {"p_holm": corrected, "verdict_holm": verdict(row["difference"], corrected)}


def _saving_columns(arm: Arm, baseline: Arm) -> Row:
    seeds = arm.scores.index.intersection(baseline.scores.index)
    if seeds.empty or not arm.has_one_curve:
        return {}
    saved = labels_saved(
        arm.macro_f1_curves[seeds].mean(axis=1), baseline.macro_f1_curves[seeds].mean(axis=1)
    )
    return {"labels_saved_note": NOT_REACHED} if math.isnan(saved) else {"labels_saved": saved}
