"""Who wins: in sentences, and as a table over all datasets."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ral_ray.reporting import wording
from ral_ray.reporting.comparison import by_condition
from ral_ray.reporting.results import Results
from ral_ray.reporting.statistics import ALPHA, MOST_SEEDS, TOO_FEW, UNCLEAR
from ral_ray.reporting.tables import of_dataset
from ral_ray.reporting.wording import counted, printable

_NO_BASELINE = "It has no baseline with the same classifier, initial set and update size."

Row = Mapping[str, Any]


class Overview(NamedTuple):
    """The ranking's rows of one condition, by arm and dataset. The arms are in the order of their ranks."""

    condition: str
    datasets: list[str]
    rows: dict[str, dict[str, Row]]
    ranks: dict[str, Row]  # of the arms that have a mean rank


def overviews(results: Results) -> Iterator[Overview]:
    all_ranks = results.shown["ranks"].to_dict("records")
    for condition, ranking in by_condition(results, results.shown["comparison"]).items():
        ranks = {wording.strategy(row): row for row in all_ranks if row["condition"] == condition}
        rows: dict[str, dict[str, Row]] = {name: {} for name in ranks}
        for row in ranking.to_dict("records"):
            rows.setdefault(wording.strategy(row), {})[row["dataset"]] = row
        yield Overview(condition, list(ranking["dataset"].unique()), rows, ranks)


def headlines(results: Results) -> list[str]:
    """A few sentences for each condition. They call a difference clear only after Holm's correction."""
    lines = []
    for overview in overviews(results):
        start = f"With {printable(overview.condition)}: " if overview.condition else ""
        if overview.ranks:
            lines.append(start + " ".join(_over_datasets(overview)))
        else:
            lines += [start + " ".join(_on_dataset(results, overview, name)) for name in overview.datasets]
    return lines


def _on_dataset(results: Results, overview: Overview, dataset: str) -> Iterator[str]:
    rows = [own[dataset] for own in overview.rows.values() if dataset in own]
    best, *others = sorted(rows, key=lambda row: row["rank"])
    score = f"{best['macro_f1']:.3f} over {counted(best['seeds'], 'seed')}"
    where = printable(results.part("dataset", dataset).plain)
    if not others:
        yield f"{wording.strategy(best)} ends at a macro-F1 of {score} on {where}."
        return
    leaders = [wording.strategy(row) for row in (best, *others) if row["rank"] == 1]
    yield f"{_having(leaders)} the highest final macro-F1 on {where}, {score}."
    if len(leaders) > 1:
        return
    if best["verdict"] == "no baseline":
        yield _NO_BASELINE
    elif best["verdict"] != "baseline":
        yield _against(best, f"its baseline, {wording.baseline(best)}")
    if (second := wording.strategy(others[0])) != wording.baseline(best):
        pairs = of_dataset(results.shown["pairwise"], dataset)
        # The first pair of a setting is that of its two best arms.
        pair = pairs[pairs["setting"] == best["setting"]].iloc[0]
        yield _against(pair, f"the runner-up, {second}")


def _against(row: Row, other: str) -> str:
    verdict, gain = row["verdict_holm"], wording.number(row["difference"], "+z.3f")
    if verdict == TOO_FEW:
        return f"There are too few seeds to tell it from {other} ({gain})."
    p_value = wording.p_value(row["p_holm"])
    evidence = f"{gain}, p {'< ' + p_value[1:] if '<' in p_value else '= ' + p_value}"
    if verdict != UNCLEAR:
        return f"It is clearly {verdict} than {other} ({evidence})."
    seeds = row.get("more_seeds", MOST_SEEDS)
    advice = (
        f"; about {counted(seeds, 'more seed')} would likely show such a gap" if seeds < MOST_SEEDS else ""
    )
    return f"It does not differ clearly from {other} ({evidence}){advice}."


def _over_datasets(overview: Overview) -> Iterator[str]:
    (best, first), (second, following) = list(overview.ranks.items())[:2]
    leaders = [name for name, row in overview.ranks.items() if row["mean_rank"] == first["mean_rank"]]
    field = f"{len(overview.ranks)} strategies"
    if len(overview.ranks) < len(overview.rows):
        field = f"the {field} that finished on all"
    rank = f"{first['mean_rank']:.1f} among {field}"
    yield f"{_having(leaders)} the best mean rank on {first['datasets']} datasets, {rank}."
    if len(leaders) > 1:
        return
    verdicts = [row["verdict_holm"] for row in overview.rows[best].values()]
    if set(verdicts) == {"no baseline"}:
        yield _NO_BASELINE
    elif set(verdicts) == {TOO_FEW}:
        yield "There are too few seeds to tell it from its baseline."
    elif "baseline" not in verdicts:
        better, worse = (verdicts.count(verdict) or "none" for verdict in ("better", "worse"))
        yield f"It is clearly better than its baseline on {better}, and clearly worse on {worse}."
    lead = following["mean_rank"] - first["mean_rank"]
    clear = "clear" if first["p_value"] < ALPHA and lead >= first["critical_difference"] else "not clear"
    yield f"Its lead in rank over the runner-up, {second} at {following['mean_rank']:.1f}, is {clear}."


def _having(names: list[str]) -> str:
    return f"{names[0]} has" if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]} share"
