"""The results of one run, or of several that can be compared, as data frames."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from os import PathLike
from typing import Any

import pandas as pd

from ral_ray.errors import UserError
from ral_ray.experiment.folder import RunFolder
from ral_ray.reporting.arms import Arm, find_arms
from ral_ray.reporting.measurements import Measurements, Run, StoredTrial, read_run, tabulate
from ral_ray.reporting.tables import all_tables
from ral_ray.util.plugins import suggest


class Results(Measurements):
    """What `ral_ray.reporting.figures` draws from. Each key that a grid varies is a column of the frames."""

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row per trained model, as in `curves.csv`."""
        return self.with_grid_columns(self.rounds)

    @cached_property
    def picks(self) -> pd.DataFrame:
        """A row per text labelled, as in `picks.csv`."""
        return self.with_grid_columns(self.selections)

    @property
    def comparison(self) -> pd.DataFrame:
        """The ranking, as in `tables/comparison.csv`."""
        return self.tables["comparison"]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of `tables/`, by the name of its file."""
        return {name: self.with_grid_columns(table) for name, table in self.shown.items()}

    @cached_property
    def shown(self) -> dict[str, pd.DataFrame]:
        """The tables as the report shows them, with grid values spelt out in the names."""
        return all_tables(self, self.arms)

    @cached_property
    def arms(self) -> dict[str, list[Arm]]:
        return find_arms(self)

    def choose(self, dataset: str | None) -> str:
        """The dataset of that name, or with no name the only one."""
        if dataset is None and len(self.arms) > 1:
            raise UserError(f"name one of the datasets: {', '.join(self.arms)}")
        if dataset is not None and dataset not in self.arms:
            raise UserError(f"the results have no dataset '{dataset}'; {suggest(dataset, self.arms)}")
        return next(iter(self.arms)) if dataset is None else dataset

    def with_grid_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        plain, position = table.copy(), 0
        for column in table.columns.intersection(["dataset", "setting", "strategy"]):
            parts = {name: self.part(column, name) for name in table[column].unique()}
            plain[column] = table[column].map({name: part.plain for name, part in parts.items()})
            position = plain.columns.get_loc(column) + 1
            for key in dict.fromkeys(key for part in parts.values() for key in part.cell):
                values = pd.Series({name: part.cell.get(key) for name, part in parts.items()}, dtype=object)
                plain.insert(position, key, table[column].map(values).convert_dtypes())
                position += 1
        # The names that only a grid fills, and what is too long for a cell.
        unused = [] if any(plain.get("condition", ())) else ["condition"]
        return plain.drop(columns=["setting", "traceback", *unused], errors="ignore")

    def __repr__(self) -> str:
        return f"<Results of {self.name}: {len(self.trials)} trials on {', '.join(self.arms)}>"


def load_results(
    output: str | PathLike[str], *more: str | PathLike[str], baseline: str = "random"
) -> Results:
    """Reads the outputs of runs, and writes nothing. Refuses runs that cannot be compared.

    Each strategy is compared with `baseline`, or with a variant of it that has the strategy's classifier.
    """
    runs = [read_run(RunFolder(str(address))) for address in (output, *more)]
    return Results(**vars(tabulate(_merged(runs) if more else runs[0], baseline)))


def _merged(runs: list[Run]) -> Run:
    """A strategy that is the same in all runs pools its seeds. Any other keeps its trials apart by run."""
    names = [run.name for run in runs]
    if len(set(names)) < len(names):
        names = [f"{name}-{number}" for number, name in enumerate(names, 1)]
    named = dict(zip(names, runs, strict=True))
    for first, second in combinations(named, 2):
        if reason := _why_incomparable(named[first], named[second]):
            raise UserError(f"{first} and {second} cannot be compared: {reason}")
    differing = _differing_strategies([stored for run in runs for stored in run.trials])
    trials: dict[tuple[Any, ...], StoredTrial] = {}
    for name, run in named.items():
        for stored in run.trials:
            if stored.strategy in differing:
                stored = replace(stored, strategy=f"{stored.strategy}@{name}")
            key = tuple(stored.keys.values())
            if key not in trials or not trials[key].record.finished:
                trials[key] = stored
    whole = {
        "config": {name: run.manifest.config for name, run in named.items()},
        "versions": {
            f"{name}: {k}": v for name, run in named.items() for k, v in run.manifest.versions.items()
        },
        "corpora": {name: corpus for run in runs for name, corpus in run.manifest.corpora.items()},
    }
    return Run(" vs ".join(names), runs[0].manifest.model_copy(update=whole), list(trials.values()))


def _why_incomparable(first: Run, second: Run) -> str | None:
    ours, theirs = first.manifest.corpora, second.manifest.corpora
    if not (common := sorted(ours.keys() & theirs.keys())):
        return "they have no dataset in common"
    for dataset in common:
        if ours[dataset].fingerprint != theirs[dataset].fingerprint:
            return f"their texts, labels or splits of '{dataset}' differ"
        if differences := min(
            (a.differences(b) for a in _kinds(first, dataset) for b in _kinds(second, dataset)),
            key=len,
            default=[],
        ):
            return f"{differences[0]}. To compare settings, put them in one run's `grid`"
    return None


def _kinds(run: Run, dataset: str) -> list[StoredTrial]:
    """A trial for each classifier, initial size and budget that the dataset was run with."""
    trials = [stored for stored in run.trials if stored.trial.corpus == dataset]
    return list({str((stored.shared, stored.revisions)): stored for stored in trials}.values())


def _differing_strategies(trials: list[StoredTrial]) -> set[str]:
    """Those whose name stands for other settings, other code or other results from run to run."""
    seen: dict[tuple[Any, ...], list[Any]] = defaultdict(list)
    for stored in trials:
        keys, rounds = stored.keys, stored.record.rounds
        arm = (stored.strategy, keys["dataset"], keys["setting"], keys["strategy"])
        seen[arm].append((stored.method.in_effect(), stored.trial.origin))
        if stored.record.finished:
            outcome = [(played.ids, round(played.macro_f1, 6)) for played in rounds]
            seen[(*arm, keys["update_size"], keys["seed"])].append(outcome)
    return {key[0] for key, versions in seen.items() if any(other != versions[0] for other in versions)}
