"""How names and numbers are written, alike on the page, in figures, in LaTeX and in the terminal."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ral_ray.reporting.statistics import MOST_SEEDS

MISSING = "\N{EN DASH}"


def printable(name: str) -> str:
    """Spells out control characters, which a terminal would obey and a font cannot draw."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in name)


def arm_name(strategy: str | None, update_size: int | None) -> str:
    if not isinstance(strategy, str):
        return MISSING
    return printable(strategy) if pd.isna(update_size) else f"{printable(strategy)} ({update_size})"


def strategy(row: Mapping[str, Any]) -> str:
    return arm_name(row["strategy"], row["update_size"])


def baseline(row: Mapping[str, Any]) -> str:
    return arm_name(row["baseline"], row["baseline_update_size"])


def place(dataset: str, setting: str) -> str:
    return printable(f"{dataset}, {setting}" if setting else dataset)


def number(value: float | None, spec: str = ",.0f") -> str:
    return MISSING if pd.isna(value) else format(value, spec)


def with_margin(row: Mapping[str, Any], column: str, spec: str = ".3f") -> str:
    """The mean in `column` and, where it has an interval, half of that interval's width."""
    mean, high = row[column], row[f"{column}_high"]
    return number(mean, spec) if pd.isna(high) else f"{mean:{spec}} ± {high - mean:.3f}"


def difference(row: Mapping[str, Any]) -> str:
    return with_margin(row, "difference", "+z.3f")


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, ".3f")


def more_seeds(row: Mapping[str, Any]) -> str:
    if pd.isna(seeds := row["more_seeds"]):
        return MISSING
    return f"{seeds:,}+" if seeds == MOST_SEEDS else f"{seeds:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def saving(row: Mapping[str, Any]) -> str:
    if pd.notna(row["labels_saved"]):
        return f"{row['labels_saved']:.2f}x"
    return MISSING if pd.isna(row["labels_saved_note"]) else row["labels_saved_note"]
