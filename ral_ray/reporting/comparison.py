"""The ranking of each dataset's arms, and the differences between all of them."""

import math
from itertools import combinations

import pandas as pd

from ral_ray.reporting.arms import ARM_KEYS, Arm, baseline_of
from ral_ray.reporting.statistics import Estimate, estimate, labels_saved, paired_difference, verdict

MEASURES = ("macro_f1", "micro_f1", "area")
NOT_REACHED = "not reached"

_RANKING_COLUMNS = [
    *ARM_KEYS,
    *["rank", "seeds", "labels", "mean_update"],
    *[column for measure in MEASURES for column in Estimate().columns(measure)],
    *["baseline", "baseline_update_size", "paired_seeds", *Estimate().columns("difference"), "verdict"],
    *["labels_saved", "labels_saved_note", "optimiser_steps", "validation_labels"],
]


def ranking_table(arms: dict[str, list[Arm]]) -> pd.DataFrame:
    """A row per arm, best first within its dataset. It has its columns even when it has no rows."""
    rows = [_ranking_row(arm, rivals) for rivals in arms.values() for arm in _best_first(rivals)]
    table = pd.DataFrame(rows, columns=_RANKING_COLUMNS).astype({"macro_f1": float})
    table["rank"] = table.groupby("dataset")["macro_f1"].rank(method="min", ascending=False)
    return table.astype(
        dict.fromkeys(["update_size", "rank", "baseline_update_size", "paired_seeds"], "Int64")
    )


def pairwise_table(arms: dict[str, list[Arm]]) -> pd.DataFrame:
    """A row per measure and pair of arms: the higher-ranked arm minus the other."""
    rows = [
        {
            **first.keys,
            "other_strategy": second.strategy,
            "other_update_size": second.update_size,
            "measure": measure,
            **_difference_columns(first, second, measure),
        }
        for rivals in arms.values()
        for first, second in combinations(_best_first(rivals), 2)
        for measure in MEASURES
    ]
    return table_of(rows)


def table_of(rows: list[dict[str, object]]) -> pd.DataFrame:
    """Keeps update sizes whole numbers beside the agents' missing ones."""
    table = pd.DataFrame(rows)
    return table.astype({column: "Int64" for column in table if column.endswith("update_size")})


def _best_first(arms: list[Arm]) -> list[Arm]:
    return sorted(arms, key=lambda arm: -estimate(arm.scores["macro_f1"]).mean)


def _ranking_row(arm: Arm, rivals: list[Arm]) -> dict[str, object]:
    row = {**arm.keys, "seeds": len(arm.scores), "mean_update": arm.mean_update}
    for measure in MEASURES:
        row |= estimate(arm.scores[measure]).columns(measure)
    for cost in ("labels", "optimiser_steps", "validation_labels"):
        row[cost] = arm.scores[cost].astype(float).mean()
    baseline = baseline_of(arm, rivals)
    if baseline is None:
        return row | {"verdict": "no baseline"}
    if baseline is arm:
        return row | {"verdict": "baseline"}
    row |= {"baseline": baseline.strategy, "baseline_update_size": baseline.update_size}
    return row | _difference_columns(arm, baseline, "macro_f1") | _saving_columns(arm, baseline)


def _difference_columns(first: Arm, second: Arm, measure: str) -> dict[str, object]:
    difference = paired_difference(first.scores[measure], second.scores[measure])
    return {
        "paired_seeds": difference.seeds,
        **difference.columns("difference"),
        "verdict": verdict(difference),
    }


def _saving_columns(arm: Arm, baseline: Arm) -> dict[str, object]:
    seeds = arm.scores.index.intersection(baseline.scores.index)
    if seeds.empty:
        return {}
    saved = labels_saved(
        arm.macro_f1_curves[seeds].mean(axis=1), baseline.macro_f1_curves[seeds].mean(axis=1)
    )
    return {"labels_saved_note": NOT_REACHED} if math.isnan(saved) else {"labels_saved": saved}
