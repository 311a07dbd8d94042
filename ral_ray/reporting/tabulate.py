"""Turns a run's records into tables."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from ral_ray.experiment.folder import Manifest
from ral_ray.experiment.rounds import TrialRecord
from ral_ray.experiment.trials import Trial
from ral_ray.reporting.results import TRIAL_KEYS, Results

STORED_COLUMNS = [
    *("episode", "round", "labels", "macro_f1", "micro_f1", "validation_macro_f1", "threshold"),
    *("classes_covered", "select_seconds", "train_seconds", "evaluate_seconds"),
]
DERIVED_COLUMNS = ["added", "seen", "annotations", "optimiser_steps", "validation_labels"]

Row = dict[str, Any]


def tabulate(manifest: Manifest, records: list[TrialRecord]) -> Results:
    learners = [record for record in records if not record.trial.is_ceiling]
    ceilings = [record for record in records if record.trial.is_ceiling and record.finished]
    trials = [record.trial for record in learners]
    return Results(
        name=manifest.name,
        curves=_table(
            (row for record in learners for row in _curve(record, manifest)), STORED_COLUMNS + DERIVED_COLUMNS
        ).astype({"seen": "Int64"}),
        rankers=_table(
            (row for record in learners for row in _ranker_costs(record)),
            ["ranker", "scoring_seconds", "feature_seconds"],
        ),
        reliance=_table(
            (row for record in learners for row in _reliance(record)), ["labels", "ranker", "share"]
        ),
        ceilings=pd.DataFrame(
            [
                _keys(record.trial) | record.rounds[0].model_dump(exclude={"ids", "new"})
                for record in ceilings
            ],
            columns=["dataset", "seed", "labels", "macro_f1", "micro_f1"],
        ),
        trials=_table(
            (
                _keys(record.trial)
                | {"finished": record.finished, "baseline": _baseline(record.trial, trials)}
                for record in learners
            ),
            ["finished", "baseline"],
        ),
        corpora=manifest.corpora,
        config=manifest.config,
        versions=manifest.versions,
    )


def picks(records: list[TrialRecord]) -> pd.DataFrame:
    rows = (
        _keys(record.trial) | {"episode": played.episode, "round": played.round, "id": text_id, "new": new}
        for record in records
        if not record.trial.is_ceiling
        for played in record.rounds
        for text_id, new in zip(played.ids, played.new, strict=True)
    )
    return _table(rows, ["episode", "round", "id", "new"])


def _table(rows: Iterable[Row], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=TRIAL_KEYS + columns).astype({"update_size": "Int64"})


def _keys(trial: Trial) -> Row:
    return {key: getattr(trial, key) for key in TRIAL_KEYS}


def _curve(record: TrialRecord, manifest: Manifest) -> Iterator[Row]:
    annotations = 0
    seen: Counter[int] = Counter()
    steps: Counter[int] = Counter()
    for played in record.rounds:
        annotations += sum(played.new)
        seen[played.episode] += played.seen or 0
        steps[played.episode] += played.optimiser_steps
        yield {
            **_keys(record.trial),
            **{column: getattr(played, column) for column in STORED_COLUMNS},
            "added": len(played.ids),
            "seen": seen[played.episode] if record.trial.method.has_agent else None,
            "annotations": annotations,
            "optimiser_steps": steps[played.episode],
            "validation_labels": manifest.corpora[record.trial.dataset].texts["validation"],
        }


def _ranker_costs(record: TrialRecord) -> Iterator[Row]:
    for name in record.trial.method.ranker_names:
        if times := [played.rankers[name] for played in record.rounds if name in played.rankers]:
            yield _keys(record.trial) | {
                "ranker": name,
                "scoring_seconds": sum(time.seconds for time in times),
                "feature_seconds": max(time.feature_seconds for time in times),
            }


def _reliance(record: TrialRecord) -> Iterator[Row]:
    for played in record.rounds:
        for name, share in played.agent.items():
            kind, _, ranker = name.partition("/")
            if kind == "reliance" and played.episode == 0:
                yield _keys(record.trial) | {"labels": played.labels, "ranker": ranker, "share": share}


def _baseline(trial: Trial, trials: list[Trial]) -> str | None:
    """Random selection with as many labels: with this trial's classifier, or else plain `random`."""
    ours = trial.method
    randoms = {
        other.strategy: other.method
        for other in trials
        if (other.dataset, other.method.strategy) == (trial.dataset, "random")
        and (other.method.initial_size, other.method.budget) == (ours.initial_size, ours.budget)
    }
    plain = ["random"] if "random" in randoms else []
    alike = [name for name in (*plain, *randoms) if randoms[name].classifiers == ours.classifiers]
    return next(iter(alike + plain), None)
